"""--junit and --html. tools/score/html_report.py tries the page in a browser."""

import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from conftest import SCRIPTS

TRAIN = ("python", SCRIPTS / "layered_training.py")
HOSTILE = '</script><img src=x onerror="alert(1)">&\x1b\uffff'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text())
        self.history = next(
            (json.loads(t) for t in self.texts if '"lastStep"' in t and t[0] == "{"), None
        )

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not {"src", "href"} & set(dict(attributes))

    def handle_data(self, text):
        self.texts.append(text)

    def states(self, kind, name):
        rows = self.history["rows"]
        return next(row["states"] for row in rows if (row["kind"], row["name"]) == (kind, name))


def diff_of(work, steps, fault, **env):
    for name, more in (("a", {}), ("b", {"FAULT": fault})):
        work.run("record", "--out", name, "--", *TRAIN, 3, steps, env={**env, **more})
    result = work.report("diff", "a", "b", "--html", "r.html", "--junit", "r.xml")
    return result, Page(work.folder / "r.html")


def test_the_page_has_each_step_of_each_tensor(work):
    _, page = diff_of(work, 6, "1 4")

    assert page.states("gradient", "layers.1.weight") == ".===xxx."
    assert page.states("parameter", "layers.0.weight") == "=====xxx"
    assert page.states("parameter", "layers.2.weight") == "========"
    a, b, gap = (dict(curve["points"]) for curve in page.history["curves"])
    assert a[4] == b[4] and gap[5] == pytest.approx(abs(a[5] - b[5]), rel=1e-4) and gap[5] > 0
    assert "FAULT" in page.texts  # among the differences in the environment


def test_a_long_run_is_bounded_and_hides_no_difference(work):
    _, page = diff_of(work, 3000, "2 1001")

    states = page.states("gradient", "layers.2.weight")
    assert len(states) <= 257
    assert states.index("x") == 1001 // page.history["stepsPerColumn"]
    assert all(500 < len(curve["points"]) <= 1024 for curve in page.history["curves"])


def test_users_text_stays_text(work):
    _, page = diff_of(work, 2, "0 1", PREFIX=HOSTILE)

    assert "img" not in page.tags and page.tags.count("script") == 2
    assert page.history["rows"][1]["name"].startswith(HOSTILE[:-2])
    failure = ElementTree.parse(work.folder / "r.xml").find("testsuite/testcase/failure")
    assert failure.get("type") == "different" and HOSTILE[:-2] in failure.text


@pytest.mark.parametrize(
    ("words", "element"),
    [
        (["check", "--", "native_training", "2"], "system-out"),
        (["explain", "--", "false"], "error"),
        (["sweep", "--no-such-option"], "error"),
    ],
)
def test_every_outcome_is_written(work, words, element):
    result = work.report(words[0], "--junit", "r.xml", "--html=r.html", *words[1:])

    case = ElementTree.parse(work.folder / "r.xml").find("testsuite/testcase")
    assert case[0].tag == element
    assert result["verdict"] in Page(work.folder / "r.html").texts


def test_the_command_line_loses_its_secrets(work):
    command = ["env", "HF_TOKEN=hf_abcdefgh", "native_training", "2"]

    result = work.run("check", "--junit", "-", "--html", "r.html", "--", *command)

    name = ElementTree.fromstring(result.stdout).find("testsuite/testcase").get("name")
    assert name == "traindiff check -- env 'HF_TOKEN=<redacted>' native_training 2"
    assert "hf_abc" not in (work.folder / "r.html").read_text()


@pytest.mark.parametrize(
    "options",
    [
        ["--html", "train.py"],
        ["--junit", "train.py"],
        ["--junit", "same", "--html", "./same"],
        ["--html", "new", "--baseline", "new", "--update"],
        ["--html", "no/such/folder.html"],
    ],
)
def test_a_bad_destination_is_refused_before_the_run(work, options):
    script = work.write("train.py", "print('mine')")

    result = work.report("check", *options, "--", "touch", "ran")

    assert (result.status, script.read_text()) == (2, "print('mine')")
    assert not (work.folder / "ran").exists()
