"""tools/layers.py finds each kind of fault."""

import layers
import pytest


@pytest.mark.parametrize(
    ("name", "text", "is_sound"),
    [
        ("causes/a.cpp", '#include "base/text.hpp"\nnamespace traindiff::causes {}', True),
        ("causes/a.cpp", '#include "render/words.hpp"', False),
        ("causes/a.cpp", "namespace traindiff {}", False),
        ("commands/diff/a.cpp", '#include "commands/diff/a.hpp"', True),
        ("commands/diff/a.cpp", '#include "commands/check/a.hpp"', False),
        ("new/a.cpp", "", False),
    ],
)
def test_sources(work, name, text, is_sound):
    work.write(name, text)
    assert (not list(layers.source_faults(work.folder))) == is_sound


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("import os", None),
        ("def f():\n    from traindiff.core import b", "import each other"),
        ("from traindiff.observe.c import name", "may not import traindiff.observe.c"),
    ],
)
def test_the_agent(work, text, fault):
    work.write("traindiff/core/a.py", text)
    work.write("traindiff/core/b.py", "from traindiff.core import a")
    work.write("traindiff/observe/c.py", "")
    found = list(layers.agent_faults(work.folder / "traindiff"))
    assert [fault in each for each in found] == ([True] if fault else [])
