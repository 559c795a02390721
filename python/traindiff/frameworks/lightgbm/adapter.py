"""Makes steps of LightGBM's `train` and `predict`. Its estimators are seen through scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np

from traindiff.core import patching, settings
from traindiff.passes import calls, estimators

_NODE_FIELDS = (
    "split_feature",
    "threshold",
    "decision_type",
    "left_child",
    "right_child",
    "leaf_value",
    "cat_threshold",
    "leaf_const",
    "leaf_coeff",
)


def _trees(booster: Any) -> estimators.State:
    text = booster.model_to_string(num_iteration=-1).partition("end of trees")[0]
    for number, tree in enumerate(text.split("\nTree=")[1:]):
        fields = dict(line.partition("=")[::2] for line in tree.splitlines())
        numbers = " ".join(fields.get(name, "") for name in _NODE_FIELDS).split()
        yield f"tree.{number}", np.array(numbers, "float64")


def install(lightgbm: Any) -> None:
    if not settings.RECORDING:
        return
    estimators.readers[lightgbm.Booster] = _trees
    estimators.watch_training(lightgbm, _trees)
    patching.around(lightgbm.Booster, "predict", calls.watched(estimators.prediction_of_booster))
