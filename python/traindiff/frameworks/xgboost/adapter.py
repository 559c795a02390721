"""Makes steps of XGBoost's `train` and `predict`. Its estimators are seen through scikit-learn."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from traindiff.core import patching, settings
from traindiff.passes import calls, estimators

_NODE_FIELDS = (
    "left_children",
    "right_children",
    "split_indices",
    "split_conditions",
    "default_left",
    "base_weights",
    "categories",
    "leaf_weights",
)


def _trees(booster: Any) -> estimators.State:
    learner = json.loads(booster.save_raw("json"))["learner"]
    scores = json.loads(learner["learner_model_param"]["base_score"])
    yield "base_score", np.array(scores, "float64")
    kept = learner["gradient_booster"]
    model = kept.get("gbtree", kept)["model"]
    for number, tree in enumerate(model.get("trees", ())):
        fields = [np.array(tree.get(name, ()), "float64").ravel() for name in _NODE_FIELDS]
        yield f"tree.{number}", np.concatenate(fields)
    for name, weights in (
        ("weights", model.get("weights")),
        ("weight_drop", kept.get("weight_drop")),
    ):
        if weights is not None:
            yield name, np.array(weights, "float64")


def install(xgboost: Any) -> None:
    if not settings.RECORDING:
        return
    estimators.readers[xgboost.Booster] = _trees
    estimators.watch_training(xgboost, _trees)
    predicting = calls.watched(estimators.prediction_of_booster)
    for method in ("predict", "inplace_predict"):
        patching.around(xgboost.Booster, method, predicting)
