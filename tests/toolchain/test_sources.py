import re
from collections import Counter

from conftest import ROOT


def test_no_two_headers_define_one_type():
    """The linker would merge their members without a word."""
    names = Counter()
    for header in (ROOT / "src").rglob("*.hpp"):
        text = header.read_text()
        namespace = re.search(r"^namespace (traindiff[\w: ]+)", text, re.MULTILINE)
        for name in re.findall(r"^(?:struct|class) (\w+) (?:final )?[:{]", text, re.MULTILINE):
            names[namespace and namespace[1], name] += 1
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
