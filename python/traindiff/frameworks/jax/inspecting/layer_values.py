"""Names and notes what the layers of a site have sent in a step."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from traindiff.core import inspection, notes, recorder
from traindiff.core.naming import Names
from traindiff.frameworks.jax.inspecting.site import Site, Tap
from traindiff.frameworks.jax.trees import Item


def module_names(site: Site, parameter_names: list[str]) -> list[str]:
    """A module is named after its parameters, or else after the module around it."""
    names: list[str] = []
    for call in site.calls:
        paths = [
            parameter_names[leaf].removesuffix(".value").split(".")[:-1] for leaf in call.leaves
        ]
        name = ".".join(os.path.commonprefix(paths))
        if call.parent is None and not call.is_layer:
            name = ""
        elif not call.leaves:
            outer = "" if call.parent is None else names[call.parent]
            name = f"{outer}.{(call.described.path or (call.described.kind,))[-1]}".lstrip(".")
        names.append(name)
    return names


def _runs(sent: list[list[Any]], expected: int) -> list[Any]:
    """Rematerialised code sends twice. What a loop within the model sends is left out."""
    values = [each[0] for each in sent]
    if len(values) != expected:
        values = [x for i, x in enumerate(values) if i == 0 or not np.array_equal(x, values[i - 1])]
    return values if len(values) == expected else values * expected if len(values) == 1 else []


class LayerValues:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self._names = {True: Names(), False: Names()}

    def add(self, site: Site, names: list[str], earlier_runs: int) -> None:
        sent = {
            (tap, what, device): values
            for (key, device), values in site.sent.items()
            if not isinstance(key, str)
            for taps, what in [key]
            for tap in ([taps] if isinstance(taps, Tap) else taps)
        }
        for device in sorted(device for what, device in site.sent if what == "loss"):
            count = len(site.sent["loss", device])
            for tap in site.taps:
                if site.calls[tap.call].is_layer and names[tap.call]:
                    kinds = ("value", "own", "gradient")
                    runs = [_runs(sent.get((tap, kind, device), []), count) for kind in kinds]
                    for run in range(len(runs[0])):
                        values = [each[run] if each else None for each in runs]
                        if values[-1] is None and tap in site.with_gradients:  # JAX skips zeros.
                            values[-1] = np.zeros_like(values[0])
                        micro_batch = site.micro_batch(earlier_runs + run)
                        self._add_run(
                            site.key(tap, device, micro_batch),
                            names[tap.call],
                            tap,
                            device,
                            micro_batch,
                            values,
                        )

    def _add_run(
        self, key: str, layer: str, tap: Tap, device: int, micro_batch: int, values: list[Any]
    ) -> None:
        name = self._names[tap.is_input].unique(layer)
        name = inspection.input_name(name) if tap.is_input else name
        notes.layer_value(
            step=inspection.step(),
            rank=inspection.rank(),
            member=device,
            micro_batch=micro_batch,
            layer=layer,
            name=name,
            key=key,
        )
        stored = (name, inspection.own_name(name), inspection.gradient_name(name))
        self.items += [
            Item(each, recorder.ACTIVATION, value)
            for each, value in zip(stored, values)
            if value is not None
        ]


def note_graph(site: Site, names: list[str]) -> None:
    def value_name(tap: Tap) -> str:
        name = names[tap.call] if site.calls[tap.call].is_layer else ""
        return inspection.input_name(name) if tap.is_input and name else name

    site.ops.note(names.__getitem__, value_name)
    # Of modules that share a name, the innermost has it.
    for name, call in dict(zip(names, site.calls)).items() if names else ():
        _note_module(name, call.described)
    if site.calls:
        _note_module("", site.calls[0].described)


def _note_module(name: str, module: Any) -> None:
    notes.module(
        step=inspection.step(),
        name=name,
        kind=module.kind,
        is_library=module.is_library,
        settings=module.settings,
        stack=module.stack,
    )
