"""Calls a model again with its rows alone, in another order, and beside other rows."""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Literal, NamedTuple

from traindiff.core import inspection, notes, training
from traindiff.core.request_types import Rows
from traindiff.passes import arrays, calls, described, trace
from traindiff.passes.model import Model

_MOST_CALLS = 4  # each with other shapes
_MOST_ROWS_ALONE = 8
_ANOTHER = -1


class _Variant(NamedTuple):
    name: Literal["own", "again", "alone", "reordered", "beside"]
    row: int = 0

    def rows(self, count: int) -> list[int]:
        """Which of the call's rows each row is."""
        if self.name == "alone":
            return [self.row]
        if self.name == "reordered":
            return [*range(1, count), 0]
        if self.name == "beside":
            return [i if i == self.row else _ANOTHER for i in range(max(count, 2))]
        return list(range(count))


def _variants(count: int) -> list[_Variant]:
    if count == 1:
        return [_Variant("again"), _Variant("beside")]
    spread = {i * (count - 1) // (_MOST_ROWS_ALONE - 1) for i in range(_MOST_ROWS_ALONE)}
    alone = [_Variant("alone", row) for row in sorted(spread)]
    beside = [_Variant("beside", row) for row in (0, count - 1)]
    return [_Variant("again"), *alone, _Variant("reordered"), *beside]


def _copy_of(value: Any) -> Any:
    """A call may fill a cache that it is given. Arrays, and whatever holds them, are shared."""
    if isinstance(value, (list, tuple, dict)) and type(value) in (list, tuple, dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        copies = {key: _copy_of(item) for key, item in items}
        return copies if isinstance(value, dict) else type(value)(copies.values())
    return copy.deepcopy(value) if type(value).__name__.endswith("Cache") else value


def _has_cache(model: Model, args: Any, kwargs: Any) -> bool:
    """One that has been filled cannot be taken apart into rows."""
    inputs = {id(array) for _, array in model.inputs(args, kwargs)}
    return any(id(array) not in inputs for array in described.state_in(model, args, kwargs))


class _Batch:
    def __init__(self, model: Model, args: Any, kwargs: Any, axis: int) -> None:
        self.axis = axis
        self._arguments = _copy_of((args, kwargs))
        self._inputs = [array for _, array in model.inputs(*self._arguments) if array.shape]
        self.shapes = (model.name, axis, *(tuple(array.shape) for array in self._inputs))
        first = next((each for each in self._inputs if len(each.shape) >= 2), None)
        self.count = 0 if first is None else first.shape[axis]

    def _axis_of(self, array: Any) -> int | None:
        axes = (axis for axis in (self.axis, 0) if len(array.shape) > axis)
        return next((axis for axis in axes if array.shape[axis] == self.count), None)

    def has_rows(self) -> bool:
        """Not so for a graph, whose rows are nodes that another argument connects."""
        others = [tuple(each.shape) for each in self._inputs if self._axis_of(each) is None]
        is_shared = (len(it) < 2 or it[0] == 1 or it[-1] == it[-2] for it in others)
        return self.count > 0 and all(is_shared)

    def _varied(self, array: Any, axis: int, variant: _Variant) -> Any:
        if self.count == 1 and variant.name == "beside" and array is self._inputs[0]:
            return arrays.of(array).beside_another(array, axis)
        rows = [variant.row if row == _ANOTHER else row for row in variant.rows(self.count)]
        return arrays.of(array).take(array, rows, axis)

    def arguments(self, variant: _Variant) -> Any:
        axes = [(each, self._axis_of(each)) for each in self._inputs]
        new = {id(it): self._varied(it, axis, variant) for it, axis in axes if axis is not None}
        return arrays.replaced(_copy_of(self._arguments), new)


class Varying:
    def __init__(self, request: Rows) -> None:
        self._request = request
        self._calls = 0
        self._seen: set[object] = set()

    def _run(
        self, model: Model, function: calls.Function, batch: _Batch, variant: _Variant
    ) -> None:
        args, kwargs = batch.arguments(variant)
        calls.new_step()
        watcher = trace.Trace(with_ops=True) if self._request.with_ops else None
        current = described.Pass(model, args, kwargs, watcher)
        try:
            with contextlib.ExitStack() as stack:
                if watcher is not None:
                    stack.enter_context(model.watching(watcher))
                    stack.enter_context(model.watching_ops(watcher))
                result = function(*args, **kwargs)
        except Exception:  # The model takes only batches of its own size.
            result = None
        if current.end(result):
            rows = [str(row) for row in variant.rows(batch.count)]
            notes.varied_rows(
                step=inspection.step(),
                call=self._calls,
                axis=batch.axis,
                variant=variant.name,
                rows=rows,
            )
            current.commit()

    def _batches(self, model: Model, args: Any, kwargs: Any) -> list[_Batch]:
        if self._request.call not in (0, self._calls + 1) or _has_cache(model, args, kwargs):
            return []
        axes = (0, 1) if model.may_be_time_major() else (0,)
        return [
            _Batch(model, args, kwargs, axis)
            for axis in ([self._request.axis] if self._request.call else axes)
        ]

    def _vary(self, model: Model, function: calls.Function, batches: list[_Batch]) -> None:
        self._calls += 1
        chosen = _Variant(self._request.variant, self._request.row)
        for batch in batches:
            if batch.shapes in self._seen or not batch.has_rows():
                continue
            self._seen.add(batch.shapes)
            for variant in [
                _Variant("own"),
                *([chosen] if self._request.call else _variants(batch.count)),
            ]:
                self._run(model, function, batch, variant)
        training.state.stop_wanted |= len(self._seen) >= (1 if self._request.call else _MOST_CALLS)

    def __call__(self, model: Model, function: calls.Function, args: Any, kwargs: Any) -> Any:
        if model.is_fit or not (calls.can_be_step() and calls.is_main_thread()):
            return function(*args, **kwargs)
        batches = training.attempt(self._batches, model, args, kwargs) or []
        result = function(*args, **kwargs)
        if training.attempt(calls.real_results, model, result):
            training.guarded(self._vary)(model, function, batches)
        return result
