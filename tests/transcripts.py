"""Compares what the manual says that a command prints with what it does print.

A transcript has lines that start with "$ ", each followed by that command's standard output. A line
"..." stands for any number of whole paragraphs.
"""

import difflib
import fcntl
import re

GAP = "..."

# Random draws, the CPU and the coins of a proof move the numbers of a report, but for these.
_STEADY = (
    r"(?i:\b(?:steps?|ranks?) \d+)"
    r"|\b[a-z]+\d+\[[\d, ]*\]"  # float32[1, 8]
    r"|[A-Za-z_][\w.=]*(?::\d+)?"  # layers.0, scaler==1.4, train.py:12
)
_NUMBER = r"(?<![\w.])[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|{_STEADY}")
_RUN_FOLDER = re.compile(r"\d{8}-\d{6}-\w{6}(/run-\d+)?")
_TIMING = re.compile(r"^  fix cost .*", re.M)
# The words that follow a count agree with it.
_COUNTED = re.compile(r"\b(run|rerun|replay|launch|value|differ|repeat|time)(?:e?s)\b")


def masked(text):
    """The text without what varies between two correct runs. Its layout follows the numbers."""
    text = _RUN_FOLDER.sub("RUN", " ".join(_TIMING.sub("", text).split()))
    text = _TOKEN.sub(lambda token: "#" if token["number"] else token[0], text)
    return _COUNTED.sub(r"\1", text)


def commands_of(transcript):
    """Each command, with the output that is shown for it."""
    return re.findall(r"^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", transcript, re.S | re.M)


def _paragraphs(text):
    parts = re.split(rf"\n\n|^({re.escape(GAP)})$", text, flags=re.M)
    return [part.strip("\n") for part in parts if part and part.strip()]


def agrees(shown, printed):
    pattern = "".join(
        "(?:.*\n)*" if part == GAP else re.escape(masked(part)) + "\n"
        for part in _paragraphs(shown)
    )
    return bool(re.fullmatch(pattern, "".join(masked(it) + "\n" for it in _paragraphs(printed))))


def _likeness(a, b):
    """A paragraph is known by the ids of its causes, then by its first word, then by the rest."""
    has_its_cause = any(cause in b for cause in re.findall(r"\[[a-z-]+\]", a))
    a, b = masked(a).split(), masked(b).split()
    return has_its_cause, a[0] == b[0], difflib.SequenceMatcher(None, a, b).ratio()


def excerpt(shown, printed):
    """What is printed, cut down to the paragraphs that are most like those shown so far."""
    wanted, paragraphs = _paragraphs(shown), _paragraphs(printed)
    if GAP not in wanted or not paragraphs:
        return printed
    kept = {max(paragraphs, key=lambda it: _likeness(old, it)) for old in wanted if old != GAP}
    text = "\n\n".join(it if it in kept else GAP for it in paragraphs)
    gaps = rf"\n*^{re.escape(GAP)}$(\n+{re.escape(GAP)}$)*\n*"
    return re.sub(gaps, f"\n{GAP}\n", text, flags=re.M).strip("\n") + "\n"


def rewrite(page, before, old, new):
    """Replaces the transcript that follows the texts `before`. Other workers may be at it too."""
    with open(page, "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        text, start = file.read(), 0
        for earlier in before:
            start = text.index(earlier, start) + len(earlier)
        start = text.index(f"```console\n{old}```", start) + len("```console\n")
        file.seek(0)
        file.write(text[:start] + new + text[start + len(old) :])
        file.truncate()
