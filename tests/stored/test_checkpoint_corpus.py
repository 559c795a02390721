"""Pairs written by the real libraries; each expected.json comes from the library's own loader."""

import json

import pytest
from checkpoints import CORPUS, differing

CASES = {path.parent: json.loads(path.read_text()) for path in CORPUS.glob("*/expected.json")}
READABLE = sorted(case for case, expected in CASES.items() if expected["verdict"] != "error")
DAMAGED = sorted(set(CASES) - set(READABLE))


def figures(rows):
    return {row["name"]: (row["mismatched"], row["max_abs"]) for row in rows}


@pytest.mark.parametrize("case", READABLE, ids=lambda case: case.name)
def test_pair_and_its_hash_list_give_the_loaders_answer(work, case):
    expected = CASES[case]
    a, b = case / expected["a"], case / expected["b"]
    result = work.report("diff", a, b)
    assert (result["verdict"], result["tensors"]) == (expected["verdict"], expected["tensors"])
    assert figures(result["differing"]) == figures(expected["differing"])
    assert result.status == (expected["verdict"] == "different")

    work.write("a.hashes", work.run("hash", a).stdout)
    assert work.report("diff", "a.hashes", a)["verdict"] == "identical"
    assert sorted(differing(work.report("diff", "a.hashes", b))) == sorted(differing(result))


@pytest.mark.parametrize("case", DAMAGED, ids=lambda case: case.name)
def test_damaged_file_names_the_cause(work, case):
    expected = CASES[case]
    result = work.report("diff", case / expected["a"], case / expected["b"])
    assert (result.status, result["verdict"]) == (2, "error")
    assert str(case / expected["b"]) in result["error"]
    assert expected["message_names"] in result["error"].replace(str(case), "")
