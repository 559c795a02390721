"""Records the layers and ops of one forward pass as a graph, and puts in the launcher's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from traindiff.core import given, inspection, notes, recorder, sites, training
from traindiff.core.naming import Names
from traindiff.core.snapshot import Snapshot
from traindiff.passes import arrays
from traindiff.passes.model import Layer, Watcher

Role = Literal["input", "output", "op", "after"]

_LARGEST_VALUE = 1 << 24  # elements
_LARGEST_OP = 1 << 22
_MOST_OP_ELEMENTS = 1 << 26
_FLUSHED_ELEMENTS = 1 << 23
_MOST_NODES = 20_000


def _first_float(value: Any) -> Any:
    found = (each for _, each in arrays.within(value, depth=3))
    return next(
        (it for it in found if arrays.of(it).is_real(it) and arrays.of(it).is_float(it)), None
    )


def with_given(value: Any, array: Any, key: str) -> tuple[Any, Any]:
    """`value` and its `array`, with what the launcher gives under `key` put in."""
    if (theirs := given.find(key)) is None:
        return value, array
    other = arrays.of(array).with_given(array, theirs)
    return arrays.replaced(value, {id(array): other}), other


class Trace(Watcher):
    def __init__(self, with_ops: bool, inner: Watcher | None = None) -> None:
        self._inner = inner or Watcher()
        self.snapshot = Snapshot(recorder.UPDATE)
        self.is_after = False  # the model has returned
        self._with_ops = with_ops
        self._step = inspection.step()
        self._keys = Names()
        self._running: list[str] = []
        self._noted: set[str] = set()
        # Each with its array, so that the identity stays that array's.
        self._makers: dict[int, tuple[int, Any]] = {}
        self._nodes: list[dict[str, Any]] = []
        self._layers: list[dict[str, Any]] = []
        self._has_ops = False
        self._is_busy = False
        self._unflushed = 0
        self._op_elements = 0

    def _inputs_of(self, given_arrays: list[Any]) -> list[int]:
        keys = (arrays.of(each).identity(each) for each in given_arrays)
        return sorted({self._makers[key][0] for key in keys if key in self._makers})

    def _add(self, role: Role, key: str, array: Any, inputs: list[int], **fields: Any) -> None:
        number = len(self._nodes)
        self._makers[arrays.of(array).identity(array)] = (number, array)
        usual = {"op": "", "is_view": False, "is_random": False, "stack": sites.user_stack()}
        self._nodes.append(
            {
                **usual,
                **fields,
                "id": number,
                "role": role,
                "key": key,
                "inputs": [*map(str, inputs)],
            }
        )

    def _store(self, key: str, array: Any) -> None:
        arrays.of(array).add_copy(self.snapshot, key, recorder.ACTIVATION, array)
        self._unflushed += arrays.size_of(array)
        if self._unflushed > _FLUSHED_ELEMENTS:
            self._unflushed = 0
            self.snapshot.flush()

    def _note_layer(self, layer: Layer) -> None:
        self._noted.add(layer.name)
        each = [arrays.of(it).moments(it) for it in layer.weights if arrays.of(it).is_real(it)]
        self._layers.append(
            {
                "name": layer.name,
                "kind": type(layer.module).__name__,
                "is_library": layer.is_library,
                "settings": layer.settings,
                "stack": layer.stack,
                "weights": [repr(float(sum(column))) for column in zip(*each)],
            }
        )

    def _at_edge(self, role: Role, layer: Layer, value: Any) -> list[Any]:
        if layer.name not in self._noted:
            self._note_layer(layer)
        array = _first_float(value)
        if array is None or len(self._nodes) >= _MOST_NODES:
            return [value]
        name = layer.name or "(model)"
        key = self._keys.unique(inspection.input_name(name) if role == "input" else name)
        # Where ops are not seen, each value is taken to follow from the one before.
        before = [len(self._nodes) - 1] if self._nodes else []
        inputs = self._inputs_of([array]) if self._has_ops else before
        value, array = with_given(value, array, key)
        self._add(role, key, array, inputs, layer=layer.name)
        if arrays.size_of(array) <= _LARGEST_VALUE:
            self._store(key, array)
        return [value]

    def _edge(
        self, role: Role, layer: Layer, value: Any, change: Callable[[Layer, Any], Any]
    ) -> Any:
        self._is_busy = True
        value = change(layer, value)
        changed = training.attempt(self._at_edge, role, layer, value)
        self._is_busy = False
        return changed[0] if changed else value

    def enter(self, layer: Layer, arguments: Any) -> Any:
        self._running.append(layer.name)
        return self._edge("input", layer, arguments, self._inner.enter)

    def leave(self, layer: Layer, result: Any) -> Any:
        del self._running[-1:]
        return self._edge("output", layer, result, self._inner.leave)

    def on_op(self, op: str, given: Any, result: Any, is_view: bool, is_random: bool) -> None:
        self._has_ops = True
        if self._is_busy or len(self._nodes) >= _MOST_NODES:
            return
        inputs = self._inputs_of([each for _, each in arrays.within(given, depth=3)])
        if self.is_after and not inputs:
            return
        for _, array in arrays.within(result, depth=2):
            key, kind, size = f"(op {len(self._nodes)})", arrays.of(array), arrays.size_of(array)
            if not kind.is_real(array):
                continue
            self._add(
                "after" if self.is_after else "op",
                key,
                array,
                inputs,
                layer=self._running[-1] if self._running else "",
                op=op,
                is_view=is_view,
                is_random=is_random,
            )
            fits = size <= _LARGEST_OP and self._op_elements < _MOST_OP_ELEMENTS
            is_of_weights = is_view and not inputs
            if (
                self._with_ops
                and fits
                and kind.is_float(array)
                and not (is_of_weights or "empty" in op)
            ):
                self._op_elements += size
                self._store(key, array)

    def note(self) -> None:
        """Call it just before the snapshot is committed."""
        for layer in self._layers:
            notes.module(step=self._step, **layer)
        for node in self._nodes:
            notes.node(step=self._step, **node)
