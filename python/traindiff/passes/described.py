"""Records a forward pass with all that the launcher needs to pair its rows with another's."""

from __future__ import annotations

import functools
import weakref
from typing import Any

from traindiff.core import inspection, notes, recorder, sites, training
from traindiff.core.snapshot import Snapshot
from traindiff.passes import arrays, calls
from traindiff.passes.model import Model, narrowest
from traindiff.passes.trace import Trace

_ARRAYS_LOOKED_AT = 4
_MOST_ROWS = 256


def named_inputs(model: Model, args: Any, kwargs: Any) -> arrays.Named:
    """Positional ones under their parameters' names."""
    names = dict(zip(map(str, range(len(args))), model.argument_names()))
    parts = ((name.partition("."), array) for name, array in model.inputs(args, kwargs))
    named = [(names.get(first, first) + dot + rest, it) for (first, dot, rest), it in parts]
    return [(name, array) for name, array in named if arrays.of(array).is_real(array)]


def _floats_in(value: Any) -> list[Any]:
    found = arrays.within(value, enters_objects=True, with_caches=True)
    return [
        array for _, array in found if arrays.of(array).is_float(array) and arrays.size_of(array)
    ]


def state_in(model: Model, args: Any, kwargs: Any) -> list[Any]:
    """All that a call is given, caches too, but for the model's own weights."""
    return _floats_in([each for each in (*args, *kwargs.values()) if not model.is_weights(each)])


def _row_prints(array: Any) -> list[int | None]:
    shape = arrays.of(array).shape(array)
    has_rows = len(shape) > 2 and 1 < shape[0] <= _MOST_ROWS and arrays.of(array).is_real(array)
    return [
        arrays.of(array).fingerprint(array[row])() for row in range(shape[0] if has_rows else 0)
    ]


class Lineage:
    """Knows which call made the state that a later one is given, such as a cache of keys."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[Any, str, int]] = {}
        self._rows: dict[
            str, dict[int | None, int]
        ] = {}  # by model: of the state that it left last

    def step_behind(self, model: Model, state: list[Any]) -> int:
        known = (self._made[id(each)] for each in state if id(each) in self._made)
        return max((step for _, name, step in known if name == model.name), default=0)

    def rows_behind(self, model: Model, state: list[Any]) -> list[int]:
        """Which row of the model's last call each row goes on from. A beam search reorders them."""
        rows = self._rows.get(model.name, {})
        for prints in map(_row_prints, state[:_ARRAYS_LOOKED_AT] if rows else ()):
            if prints and all(each in rows for each in prints):
                return [rows[each] for each in prints]
        return []

    def add(self, model: Model, given: list[Any], left: Any) -> None:
        old = set(map(id, given))
        new = [array for array in _floats_in(left) if id(array) not in old]
        for array in new:
            forget = weakref.ref(array, functools.partial(self._made.pop, id(array)))
            self._made[id(array)] = (forget, model.name, inspection.step())
        prints = map(_row_prints, new[:_ARRAYS_LOOKED_AT])
        self._rows[model.name] = {it: row for each in prints for row, it in enumerate(each)}


_lineage = Lineage()


class Pass:
    """Made before the call, and committed after it."""

    def __init__(self, model: Model, args: Any, kwargs: Any, trace: Trace | None) -> None:
        calls.new_step()
        self.trace = trace
        self._model = model
        self._arguments = (args, kwargs)
        self._snapshot = trace.snapshot if trace is not None else Snapshot(recorder.UPDATE)
        self._stack = sites.user_stack()
        self._state = state_in(model, args, kwargs)
        self.continues = _lineage.step_behind(model, self._state)
        if rows := _lineage.rows_behind(model, self._state):
            numbers = model.array_of([*map(float, rows)])
            arrays.of(numbers).add_copy(
                self._snapshot, "(earlier rows)", recorder.ACTIVATION, numbers
            )
        self._dtypes: list[object] = []
        for name, array in [] if model.is_fit else named_inputs(model, args, kwargs):
            self._add(name, recorder.BATCH, array)

    def _add(self, name: str, kind: int, array: Any) -> None:
        arrays.of(array).add_copy(self._snapshot, name, kind, array)
        if arrays.of(array).is_float(array):
            self._dtypes.append(array.dtype)

    def end(self, result: Any, with_outputs: bool = True) -> bool:
        """False if the call was no forward pass after all."""
        results = calls.real_results(self._model, result)
        if not results:
            training.restart(recorder.UPDATE)
            return False
        _lineage.add(self._model, self._state, (state_in(self._model, *self._arguments), result))
        self._arguments, self._state = ((), {}), []
        for name, _, array in results if with_outputs and not self._model.is_fit else ():
            self._add(name, recorder.OUTPUT, array)
        self._dtypes += self._model.dtypes()
        return True

    def commit(self) -> None:
        model = self._model
        notes.forward_pass(
            step=inspection.step(),
            model=model.name,
            continues=self.continues,
            precision=narrowest(self._dtypes),
            may_be_time_major=model.may_be_time_major(),
            has_layers=model.has_layers,
            stack=self._stack,
        )
        if self.trace is not None:
            self.trace.note()
        training.commit_pass(self._snapshot)
