"""Adds to JAX's steps what a comparison needs."""

from __future__ import annotations

import os
import re
from typing import Any

import jax
import numpy as np

from traindiff.core import inspection, notes, recorder, training
from traindiff.core.naming import loss_name
from traindiff.frameworks.jax import arrays, inspected_gradient, trees
from traindiff.frameworks.jax.calls import Call
from traindiff.frameworks.jax.inspected_gradient import Site
from traindiff.frameworks.jax.trees import Item, Leaf

_EVALUATING = re.compile("eval|valid|test|loss", re.IGNORECASE)


def _take_start_value(name: str, array: Any) -> None:
    """In place, since the script's own variables hold the arrays too."""
    value = np.empty(array.shape, array.dtype)
    if not inspection.read_start_value(name, value.ctypes.data, value.nbytes):
        return
    if isinstance(array, np.ndarray):
        np.copyto(array, value)
        return
    with jax.ensure_compile_time_eval():
        # From a copy on the device, because memory that NumPy owns cannot be donated.
        placed = jax.device_put(value, array.sharding if array.committed else None)
        array._replace_with(jax.device_put(placed, may_alias=False))


def _owners(site: Site, parameters: list[Item]) -> list[Leaf]:
    """The parameter that each differentiated leaf is, by its path or else by its shape."""
    leaves = [Leaf(item.name, item.array, False) for item in parameters]
    by_shape = trees.matching_run(leaves, site.shapes)
    names = [leaf.name.removesuffix(".value") for leaf in leaves]
    by_path = [
        [leaf for leaf, name in zip(leaves, names) if f".{name}".endswith(f".{path}")]
        for path in site.paths
    ]
    return [found[0] for found in by_path] if all(len(f) == 1 for f in by_path) else by_shape


def _mean(arrays: list[Any]) -> Any:
    """Over the devices, examples or micro-batches that one step took gradients on."""
    if len(arrays) == 1:
        return arrays[0]
    return np.asarray(np.mean(arrays, axis=0, dtype=np.float64)).astype(arrays[0].dtype)


class Inspector:
    def __init__(self) -> None:
        self._batch: list[Item] = []
        self._evaluations = 0

    def start(self, items: list[Item]) -> None:
        for item in items:
            if item.kind != recorder.GENERATOR and inspection.has_start_value(item.name):
                _take_start_value(item.name, item.array)

    def on_inputs(self, items: list[Item]) -> None:
        """Before the first step, buffers too look like batches."""
        self._batch += [
            item._replace(array=arrays.on_host(item.array).copy())
            for item in items
            if item.kind == recorder.BATCH and item.array.nbytes <= inspection.LARGEST_BATCH_BYTES
        ]

    def on_other_call(self, call: Call, result: Any) -> None:
        scalars = [x for x in trees.leaves("", result) if x.array.shape == ()]
        losses = [x for x in scalars if "loss" in x.name] or scalars
        if losses and _EVALUATING.search(call.facts.name) and trees.is_inexact(losses[0].array):
            self._evaluations += 1
            step = training.state.steps + training.state.has_step_zero
            loss = repr(float(losses[0].array))
            notes.evaluation(step=step, loss=loss, index=self._evaluations)

    def items_of_update(self, state: list[Item]) -> list[Item]:
        jax.effects_barrier()
        parameters = [item for item in state if item.kind == recorder.PARAMETER]
        counts: dict[str, int] = {}
        items = []
        for item in self._batch:
            count = counts[item.name] = counts.get(item.name, 0) + 1
            items.append(item if count == 1 else item._replace(name=f"{item.name}#{count}"))
        losses: list[Any] = []
        gradients: dict[str, list[Any]] = {}
        for site in inspected_gradient.running:
            names = [owner.name for owner in _owners(site, parameters)]
            if names and inspected_gradient.wants_layers:
                self._note_uses(site, _owners(site, parameters))
                items += self._layers(site, names)
            if names:
                losses += [values[0] for values in site.sent.get(("loss", 0), [])]
                for values in site.sent.get(("gradient", 0), []):
                    for name, value in zip(names, values):
                        gradients.setdefault(name, []).append(value)
            site.sent.clear()
        inspected_gradient.running.clear()
        inspected_gradient.wants_layers = False
        self._batch = []
        items += [Item(loss_name(i), recorder.LOSS, loss) for i, loss in enumerate(losses)]
        return items + [Item(n, recorder.GRADIENT, _mean(each)) for n, each in gradients.items()]

    @staticmethod
    def _note_uses(site: Site, owners: list[Leaf]) -> None:
        for index, fields in site.uses.found.items():
            notes.use(name=owners[index].name, **fields)
        if owners[0].array.ndim == len(site.shapes[0]) + 1:
            notes.replicated(devices=owners[0].array.shape[0])

    @staticmethod
    def _layers(site: Site, names: list[str]) -> list[Item]:
        calls, called, items = inspection.CallNames(), [""], []
        for index, own in enumerate(site.layers):
            parents = [names[leaf].removesuffix(".value").split(".")[:-1] for leaf in own]
            call = calls.next(".".join(os.path.commonprefix(parents))) or ""
            called.append(call)
            for what, name in (("input", inspection.input_name(call)), ("output", call)):
                # In a loop or on several devices, a layer sends parts in no known order.
                sent = site.sent.get((what, index), [])
                if call and sent and all(np.array_equal(x[0], sent[0][0]) for x in sent[1:]):
                    items.append(Item(name, recorder.ACTIVATION, sent[0][0]))
        for op, layers_before in site.random_ops:
            notes.random_op(op=op, after=called[layers_before])
        return items
