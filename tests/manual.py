"""The pages of the manual, their code blocks, and the worked examples among those."""

import re
from dataclasses import dataclass
from pathlib import Path

from conftest import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
TUTORIAL = DOCS / "tutorial.md"

_PART = re.compile(r"^```(?P<language>\w*)\n(?P<text>.*?)^```|^## (?P<heading>[^\n]*)", re.S | re.M)


@dataclass(frozen=True)
class Block:
    language: str
    text: str

    @property
    def file_name(self):
        """A block that starts with a comment such as `# train.py` is that file."""
        match = re.match(r"# ([\w.-]+\.\w+)\n", self.text)
        return match and match[1]


@dataclass(frozen=True)
class Example:
    """Files, edits to them and transcripts, which belong in one folder and in this order."""

    page: Path
    name: str
    blocks: list

    def __str__(self):
        return self.name


def name_of(page):
    return str(page.relative_to(DOCS if DOCS in page.parents else ROOT).with_suffix(""))


def anchor_of(heading):
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _sections(page):
    sections = [(name_of(page), [])]
    for part in _PART.finditer(page.read_text()):
        if part["heading"] is None:
            sections[-1][1].append(Block(part["language"], part["text"]))
        elif page != TUTORIAL:  # That is one story.
            sections.append((f"{name_of(page)}#{anchor_of(part['heading'])}", []))
    return sections


def blocks(page, language):
    return [it.text for _, found in _sections(page) for it in found if it.language == language]


def _has_transcript(found):
    return any(block.language == "console" for block in found)


def worked_examples():
    """Each section that has a transcript."""
    return [
        Example(page, name, found)
        for page in PAGES
        for name, found in _sections(page)
        if _has_transcript(found)
    ]


def programs(*languages):
    """The blocks that run by themselves, by the names under which they are tested."""
    return {
        f"{name}-{index}": block
        for page in PAGES
        for name, found in _sections(page)
        for index, block in enumerate(found)
        if block.language in languages and not (block.file_name and _has_transcript(found))
    }
