"""Makes steps of the fits and predictions of estimators that are built on scikit-learn."""

from __future__ import annotations

import functools
import sys
from types import FunctionType
from typing import Any

from traindiff.core import patching, recorder, settings, sites
from traindiff.frameworks.sklearn import fitted
from traindiff.passes import calls, estimators
from traindiff.passes.model import Model

_FITS = ("fit", "partial_fit", "fit_transform", "fit_predict", "fit_resample")
_PREDICTIONS = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score",
    "score_samples",
    "kneighbors",
)
_TRANSFORMS = ("transform", "inverse_transform")

_adapted: set[type] = set()


def _describe(method: str, estimator: Any) -> Model | None:
    name = type(estimator).__name__
    if not estimators.is_outermost():
        return None
    if method in _FITS:
        return estimators.Fit(name, lambda _: fitted.state_of(estimator))
    # A NaN in an output makes a verdict inconclusive, and transformed data may well hold one.
    kind = recorder.ACTIVATION if method in _TRANSFORMS else recorder.OUTPUT
    return estimators.Prediction(f"{name}.{method}", kind)


def _adapt_class(kind: type) -> None:
    for method in _FITS + _PREDICTIONS + _TRANSFORMS:
        watched = calls.watched(functools.partial(_describe, method))
        attribute = vars(kind).get(method)
        if isinstance(attribute, FunctionType):
            patching.around(kind, method, watched)
        elif isinstance(getattr(attribute, "fn", None), FunctionType):  # `available_if`
            attribute.fn = _around(attribute.fn, watched)  # type: ignore[union-attr]


def _around(original: Any, call: Any) -> Any:
    return functools.wraps(original)(lambda *args, **kwargs: call(original, *args, **kwargs))


def _is_users(kind: type) -> bool:
    """Such a class can be pickled whole, and must then load without traindiff."""
    path = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return path is None or sites.is_user_file(path)


def _adapt(estimator: type) -> None:
    for kind in estimator.__mro__:
        if kind not in _adapted and not _is_users(kind):
            _adapted.add(kind)
            _adapt_class(kind)


def install(base: Any) -> None:
    if settings.RECORDING:
        patching.for_subclasses(base.BaseEstimator, _adapt)
