"""XGBoost's and LightGBM's own files."""

import json
import struct

import lightgbm
import numpy as np
import pytest
import xgboost
from checkpoints import DATA, contents, differing, entry, noise

ROWS = np.column_stack([noise(200, 3), np.arange(200) % 5])
LABELS = ROWS[:, 0] + 30 * (ROWS[:, 3] % 2)
TREE = "learner.gradient_booster.model.trees.1."
BOOSTERS = {
    "trees": {},
    "dart": {"booster": "dart"},
    "linear": {"booster": "gblinear"},
    "classes": {"objective": "multi:softprob", "num_class": 5},
}


def boosted(options):
    labels = ROWS[:, 3] if "num_class" in options else LABELS
    kinds = None if options else ["q", "q", "q", "c"]
    rows = xgboost.DMatrix(ROWS, labels, feature_types=kinds, enable_categorical=True)
    return xgboost.train(options | {"nthread": 1}, rows, 3)


@pytest.mark.parametrize("kind", BOOSTERS)
def test_the_forms_of_an_xgboost_model_are_identical(work, kind):
    model = boosted(BOOSTERS[kind])
    for name in ("a.json", "a.ubj"):
        model.save_model(work.folder / name)
    work.write("pretty", json.dumps(json.loads((work.folder / "a.json").read_text()), indent=2))

    for other in ("a.ubj", "pretty"):
        result = work.report("diff", "a.json", other)
        assert (result["verdict"], result["skipped"]) == ("identical", [])


def test_a_flipped_bit_in_an_xgboost_model_is_placed(work):
    model = boosted({})
    model.save_model(work.folder / "a.json")
    tree = json.loads(model.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"][1]
    conditions = np.array(tree["split_conditions"], np.float32)
    assert contents(work, "a.json")[TREE + "split_conditions"] == entry(conditions)
    raw = model.save_raw("ubj")
    raw[raw.rindex(struct.pack(">f", conditions[-1])) + 3] ^= 1
    (work.folder / "b.ubj").write_bytes(raw)

    (row,) = work.report("diff", "a.json", "b.ubj")["differing"]

    assert (row["name"], row["max_ulp"]) == (TREE + "split_conditions", 1)
    assert work.report("diff", "--ulp", "1", "a.json", "b.ubj")["verdict"] == "close"


@pytest.mark.parametrize("booster", ["gbtree", "dart", "gblinear"])
def test_the_old_binary_form_of_xgboost(work, booster):
    """XGBoost 1.7 saved each of these models both ways."""
    binary, text = (DATA / "seeds" / f"{booster}.{form}" for form in ("model", "json"))
    assert contents(work, binary) == contents(work, text)
    assert work.report("diff", binary, text)["verdict"] == "identical"


@pytest.fixture(scope="module")
def forest():
    rows = lightgbm.Dataset(ROWS, LABELS, categorical_feature=[3])
    options = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 5, "linear_tree": True}
    return lightgbm.train(options, rows, 3)


def test_lightgbm(work, forest):
    forest.save_model(work.folder / "a.txt")
    text = (work.folder / "a.txt").read_text()
    count = forest.dump_model()["tree_info"][1]["num_leaves"]
    leaves = np.array([forest.get_leaf_output(1, leaf) for leaf in range(count)])
    assert contents(work, "a.txt")["trees.1.leaf_value"] == entry(leaves)

    (work.folder / "windows.txt").write_text("\ufeff" + text, newline="\r\n")
    assert work.report("diff", "a.txt", "windows.txt")["verdict"] == "identical"
    work.write("rate.txt", text.replace("[learning_rate: 0.1]", "[learning_rate: 0.2]"))
    (row,) = work.report("diff", "a.txt", "rate.txt")["scalars"]
    assert row["name"] == "parameters.learning_rate"
    work.write("sizes.txt", text.replace("tree_sizes=", "tree_sizes=1"))
    assert work.report("diff", "a.txt", "sizes.txt")["verdict"] == "different"
    moved = lightgbm.Booster(model_str=text).set_leaf_output(1, 2, np.nextafter(leaves[2], 0))
    moved.save_model(work.folder / "b.txt")
    assert differing(work.report("diff", "a.txt", "b.txt")) == ["trees.1.leaf_value"]


@pytest.mark.parametrize("kept", [0.1, 0.5, 0.97])
def test_a_cut_model_is_called_truncated(work, forest, kept):
    model = boosted({})
    binary = (DATA / "seeds" / "gbtree.model").read_bytes()
    forms = [model.save_raw("json"), model.save_raw("ubj"), forest.model_to_string().encode()]
    for whole in [*forms, binary] if kept == 0.5 else forms:
        (work.folder / "cut").write_bytes(whole[: int(len(whole) * kept)])
        assert "truncated" in work.report("diff", "cut", "cut")["error"]
