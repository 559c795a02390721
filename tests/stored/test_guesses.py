"""The evidence rules, on recordings that tools/store_faults.py has made of faulty scripts."""

import json

import pytest
from conftest import ROOT, STORED

# Two recordings do not show their lines.
PLACED_BY_EXPERIMENT = ("ad_clicks", "citation_gnn", "house_prices", "link_pred")


@pytest.mark.parametrize("pair", sorted((STORED / "faults").iterdir()), ids=lambda path: path.name)
def test_step_cause_and_line(work, pair):
    case = json.loads((ROOT / "workloads" / "faults" / pair.name / "case.json").read_text())

    result = work.report("diff", pair / "a", pair / "b")

    assert result["verdict"] == "different"
    assert case["first_step"] is None or result["first_divergence"]["step"] in case["first_step"]
    guess, cause = result["causes"][0], case["causes"][0]
    assert (guess["id"], guess["status"]) == (cause["id"], "likely"), result
    assert guess["line"] in cause["lines"] or pair.name in PLACED_BY_EXPERIMENT, result
