"""The pages of the manual, and their examples."""

import re

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def examples(*languages):
    return [
        pytest.param(language, text, id=f"{page.stem}-{language}-{index}")
        for page in PAGES
        for language in languages
        for index, text in enumerate(blocks(page, language))
    ]
