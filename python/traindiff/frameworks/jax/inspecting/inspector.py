"""Adds to JAX's steps what a comparison needs."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import jax
import numpy as np

from traindiff.core import given, inspection, notes, recorder, training
from traindiff.core.naming import Names, loss_name
from traindiff.frameworks.jax import arrays, trees
from traindiff.frameworks.jax.calls import Call
from traindiff.frameworks.jax.inspecting import draws, host, layer_values, owners
from traindiff.frameworks.jax.inspecting import site as sites
from traindiff.frameworks.jax.inspecting.site import Site
from traindiff.frameworks.jax.trees import Item, Leaf

_EVALUATING = re.compile("eval|valid|test|loss", re.IGNORECASE)


def _take_start_value(name: str, array: Any) -> None:
    value = np.empty(array.shape, array.dtype)
    if inspection.read_start_value(name, value.ctypes.data, value.nbytes):
        host.replace_in_place(array, value)


def _take_given(key: str, array: Any) -> None:
    """Each device of a pmap gets the same."""
    value = host.given_array(key)
    if value is None or type(array) is trees.Ghost or not value.size or array.size % value.size:
        return
    value = np.resize(value, array.shape)
    if trees.is_inexact(value):
        value = np.where(np.isnan(value), arrays.on_host(array), value)
    host.replace_in_place(array, value.astype(array.dtype))


def _whole_gradient(parts: dict[int, list[Any]], shape: tuple[int, ...]) -> Any:
    """The mean over micro-batches; and over devices, unless each has a shard of the parameter."""

    def mean(values: list[Any]) -> Any:
        return np.asarray(np.mean(values, axis=0, dtype=np.float64)).astype(values[0].dtype)

    own = [each[0] if len(each) == 1 else mean(each) for _, each in sorted(parts.items())]
    for axis in range(len(shape)) if own[0].ndim == len(shape) else ():
        if own[0].shape[axis] * len(own) == shape[axis] != own[0].shape[axis]:
            return np.concatenate(own, axis)
    return own[0] if len(own) == 1 else mean(own)


class Inspector:
    def __init__(self) -> None:
        self._batch: list[Item] = []
        self._batch_names = Names()
        self._overwritten: list[tuple[Any, Any]] = []
        self._evaluations = 0

    def start(self, items: list[Item]) -> None:
        inspection.framework_rank = lambda: jax.process_index() if jax.process_count() > 1 else None
        for item in items:
            if item.kind != recorder.GENERATOR and inspection.has_start_value(item.name):
                _take_start_value(item.name, item.array)

    def on_inputs(self, items: list[Item], state: list[Item]) -> None:
        """Before the first step, buffers too look like batches."""
        sites.siblings = []
        owners.parameters = [
            Leaf(item.name, trees.Ghost(item.array), False)
            for item in state
            if item.kind == recorder.PARAMETER
        ]
        for item in items:
            if item.kind == recorder.BATCH and item.array.nbytes <= inspection.LARGEST_BATCH_BYTES:
                name = self._batch_names.unique(item.name)
                if given.has(f"batch {name}"):
                    self._take_batch(f"batch {name}", item.array)
                self._batch.append(Item(name, item.kind, arrays.on_host(item.array).copy()))

    def _take_batch(self, key: str, array: Any) -> None:
        """One of NumPy's may be a view of the data set, so it gets its own values back."""
        if isinstance(array, np.ndarray):
            if not array.flags.writeable:
                return
            self._overwritten.append((array, array.copy()))
        _take_given(key, array)

    def on_other_call(self, call: Call, result: Any) -> None:
        scalars = [x for x in trees.leaves("", result) if x.array.shape == ()]
        losses = [x for x in scalars if "loss" in x.name] or scalars
        if losses and _EVALUATING.search(call.facts.name) and trees.is_inexact(losses[0].array):
            self._evaluations += 1
            step = training.state.steps + training.state.has_step_zero
            loss = repr(float(losses[0].array))
            notes.evaluation(step=step, loss=loss, index=self._evaluations)

    def after_update(self, state: list[Item]) -> None:
        for item in state if given.has_any("state ") else ():
            _take_given(f"state {item.kind} {item.name}", item.array)

    def items_of_update(self) -> list[Item]:
        jax.effects_barrier()
        while self._overwritten:
            np.copyto(*self._overwritten.pop())
        layers = layer_values.LayerValues()
        losses: list[Any] = []
        gradients: dict[str, dict[int, list[Any]]] = {}
        modules: dict[Site, list[str]] = {}
        runs: Counter[int] = Counter()
        for site in sites.step.sites:
            if names := [owner.name for owner in owners.of(site)]:
                modules[site] = layer_values.module_names(site, names)
                self._note_site(site, modules, layers, runs)
            for (what, device), sent in (
                sorted(site.sent.items(), key=lambda it: it[0][1]) if names else ()
            ):
                losses += [values[0] for values in sent] if what == "loss" else []
                for values in sent if what == "gradient" else ():
                    for name, value in zip(names, values):
                        gradients.setdefault(name, {}).setdefault(device, []).append(value)
            site.sent.clear()
        if inspection.is_traced():
            inspection.end_traced_step(sum(item.array.nbytes for item in layers.items) // 2)
        shapes = {leaf.name: leaf.array.shape for leaf in owners.parameters}
        items = self._batch + layers.items + self._draws(modules)
        items += [Item(loss_name(i), recorder.LOSS, loss) for i, loss in enumerate(losses)]
        items += [
            Item(name, recorder.GRADIENT, _whole_gradient(parts, shapes[name]))
            for name, parts in gradients.items()
        ]
        sites.step, self._batch, self._batch_names = sites.Step(), [], Names()
        return items

    @staticmethod
    def _note_site(
        site: Site,
        modules: dict[Site, list[str]],
        layers: layer_values.LayerValues,
        runs: Counter[int],
    ) -> None:
        names, found = modules[site], owners.of(site)
        if inspection.is_traced():
            layers.add(site, names, runs[site.micro_batch(0)])
            runs[site.micro_batch(0)] += len(site.sent.get(("loss", 0), ()))
            if len(modules) == 1:
                layer_values.note_graph(site, names)
        if inspection.step() > 1:
            return
        for index, fields in site.uses.found.items():
            notes.use(name=found[index].name, **fields)
        if found[0].array.ndim == len(site.shapes[0]) + 1:
            notes.replicated(devices=found[0].array.shape[0])
        for op, taps_before in site.random_ops:
            ended = [tap for tap in site.taps[:taps_before] if not tap.is_input]
            notes.random_op(op=op, after=names[ended[-1].call] if ended else "")

    @staticmethod
    def _draws(modules: dict[Site, list[str]]) -> list[Item]:
        items: list[Item] = []
        for draw in sorted(draws.drawn, key=lambda it: (it.micro_batch, it.device, it.order)):
            name, names = f"(draw {len(items)})", modules.get(draw.site)
            items.append(Item(name, recorder.ACTIVATION, draw.values))
            notes.draw(
                step=inspection.step(),
                rank=inspection.rank(),
                member=draw.device,
                micro_batch=draw.micro_batch,
                unit=draw.unit,
                family=draw.family,
                module=names[draw.module] if names and draw.module is not None else "",
                name=name,
                is_given=draw.is_given,
            )
        draws.drawn.clear()
        return items
