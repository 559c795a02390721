"""The fitted state of an estimator, as named arrays."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from traindiff.passes import arrays, estimators
from traindiff.passes.estimators import State

_DEEPEST = 12
# The word "time" alone is not enough: a survival model learns its `event_times_`.
_IS_BOOKKEEPING = re.compile(
    r"(^|_)((re)?fit|score|train(ing)?|predict|build|run|wall|total)_(times?|duration|seconds)(_|$)"
    r"|(^|_)(elapsed|(n|num)_(threads|jobs))(_|$)"
)


def _table_of(records: Any) -> Any:
    """By its fields, since the padding between them is never written."""
    columns = [records[name].reshape(len(records), -1) for name in records.dtype.names]
    return np.concatenate(columns, axis=1, dtype="float64")


def _tree(tree: Any) -> Any:
    """A row for each node."""
    state = tree.__getstate__()
    values = state["values"].reshape(len(state["nodes"]), -1)
    return np.concatenate([_table_of(state["nodes"]), values], axis=1)


def _is_part(value: Any) -> bool:
    """An estimator, or one of the helpers that scikit-learn keeps in one."""
    return hasattr(value, "get_params") or type(value).__module__.startswith("sklearn.")


def _members(value: Any, is_fitted: bool) -> list[tuple[Any, Any, bool]]:
    """With whether each was learned. Settings count only for the estimators that they hold."""
    if isinstance(value, dict):
        return [
            (key if isinstance(key, (str, int)) else i, it, is_fitted)
            for i, (key, it) in enumerate(value.items())
        ]
    if isinstance(value, (list, tuple, np.ndarray)):
        items = list(value.flat if isinstance(value, np.ndarray) else value)
        if items and all(
            type(it) is tuple and len(it) > 1 and isinstance(it[0], str) for it in items
        ):
            return [(it[0], it[1], is_fitted) for it in items]  # the steps of a pipeline
        return [(index, it, is_fitted) for index, it in enumerate(items)]
    if isinstance(value, type) or not _is_part(value):
        return []
    is_estimator = hasattr(value, "get_params")
    return [
        # Its private numbers are counts of threads, seeds and the like.
        (
            name,
            it,
            (name.endswith("_") and name[0] != "_")
            or ((name[0] == "_" or not is_estimator) and not np.isscalar(it)),
        )
        for name, it in getattr(value, "__dict__", {}).items()
    ]


def _as_leaf(value: Any) -> Any:
    if type(value).__name__ == "Tree" and _is_part(value):
        return _tree(value)
    if isinstance(value, (bool, int, float, np.number, np.bool_)):
        return np.asarray(value)
    if isinstance(value, dict) and value and all(np.isscalar(each) for each in value.values()):
        pairs = sorted(
            (str(key), each)
            for key, each in value.items()
            if not _IS_BOOKKEEPING.search(str(key)) or len(value) > 64
        )
        return np.array([[arrays.as_number(key), arrays.as_number(each)] for key, each in pairs])
    if isinstance(value, list) and value and all(map(np.isscalar, value)):
        return arrays.numeric(np.array(value, object))
    if not isinstance(value, np.ndarray) or (
        value.dtype.kind == "O" and not all(map(np.isscalar, value.flat))
    ):
        return None
    value = (
        value.filled(0)
        if isinstance(value, np.ma.MaskedArray) and value.dtype.kind != "O"
        else np.asarray(value)
    )
    return _table_of(value) if value.dtype.names and value.size else arrays.numeric(value)


def _walk(value: Any, name: str, is_fitted: bool, seen: set[int], depth: int) -> State:
    if (native := estimators.native_state(value)) is not None:
        yield from ((f"{name}.{part}", array) for part, array in native)
        return
    if is_fitted and (hasattr(value, "tocsr") or hasattr(value, "to_numpy")):
        value = estimators.as_array(value)
    if is_fitted and (leaf := _as_leaf(value)) is not None:
        yield name, leaf
    elif (
        depth > 0
        and not (_is_part(value) and id(value) in seen)
        and not (isinstance(value, np.ndarray) and value.dtype.kind != "O")
    ):
        if _is_part(value):
            seen.add(id(value))
        for key, item, is_learned in _members(value, is_fitted):
            if not (isinstance(key, str) and _IS_BOOKKEEPING.search(key)):
                yield from _walk(item, f"{name}.{key}".lstrip("."), is_learned, seen, depth - 1)


def state_of(estimator: Any) -> State:
    return _walk(estimator, "", False, set(), _DEEPEST)
