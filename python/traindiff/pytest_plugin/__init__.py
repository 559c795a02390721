"""The pytest fixture `traindiff`. docs/guide/pytest.md is its manual."""

from __future__ import annotations

import pytest

from traindiff.pytest_plugin.baselines import BaselineBook
from traindiff.pytest_plugin.checks import Checks

_BOOK = "traindiff-baselines"
_UPDATE = "--traindiff-update"
_PER_MACHINE = "traindiff_per_machine"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("traindiff")
    group.addoption(
        _UPDATE, action="store_true", help="write or overwrite the baselines of the selected tests"
    )
    parser.addini(_PER_MACHINE, "keep a baseline for each kind of machine", "bool", False)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(BaselineBook(config), _BOOK)


@pytest.fixture
def traindiff(request: pytest.FixtureRequest) -> Checks:
    """Runs commands or functions in fresh processes: check, baseline, resume and compare."""
    config = request.config
    book = config.pluginmanager.get_plugin(_BOOK)
    return Checks(book, request.node, config.getoption(_UPDATE), config.getini(_PER_MACHINE))
