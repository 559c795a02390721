"""The agent reads what src/protocol/request_list.hpp writes, and refuses all else."""

import pytest
from traindiff.core import request_types as types
from traindiff.core import requests


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("pid", types.Pid()),
        ("clock=17,", types.Clock(17, None)),
        ("clock=17,13", types.Clock(17, 13)),
        ("vary=0,4:5", types.Vary(False, (4, 5))),
        ("vary=1,", types.Vary(True, ())),
        ("hold=threads", types.Hold("threads")),
    ],
)
def test_a_word_gives_its_request(word, expected):
    request = requests.parse(word)
    assert (type(request), request) == (type(expected), expected)


@pytest.mark.parametrize("word", ["pids", "pid=1", "clock=17", "fill=x", "listing=2", "hold=all"])
def test_no_other_word_does(word):
    assert requests.parse(word) is None


def test_an_unknown_request_costs_the_verdict(work):
    work.write("train.py", "open('model.txt', 'w').write('1')")
    command = ("env", "TRAINDIFF_INTERVENTIONS=pids", "python", "train.py")

    result = work.report("check", "--", *command)

    assert result.status == 2 and "do not know the request 'pids'" in result["error"], result
