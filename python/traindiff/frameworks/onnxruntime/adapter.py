"""Makes a step of each run of an ONNX Runtime session, by its inputs and outputs."""

from __future__ import annotations

import functools
from typing import Any

from traindiff.core import patching, recorder, settings
from traindiff.passes import arrays, calls
from traindiff.passes.model import Model

_CACHES = ("present", "past_key_values")


class _Run(Model):
    def __init__(self, session: Any, wanted: Any) -> None:
        super().__init__(type(session).__name__)
        self._names = list(wanted or (each.name for each in session.get_outputs()))

    def inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> arrays.Named:
        return [it for it in arrays.within(kwargs, depth=1) if not it[0].startswith(_CACHES)]

    def results(self, result: Any) -> list[tuple[str, int, Any]]:
        import numpy as np

        # A classifier's probabilities come as a dict for each row.
        tables = (
            np.array([list(row.values()) for row in it])
            if isinstance(it, list) and it and isinstance(it[0], dict)
            else it
            for it in result
        )
        found = arrays.within(dict(zip(self._names, tables)))
        kept = [it for it in found if not it[0].startswith(_CACHES)]
        return [(f"{self.name}.{name}", recorder.OUTPUT, array) for name, array in kept]


def _run(
    original: Any, session: Any, output_names: Any, input_feed: Any, run_options: Any = None
) -> Any:
    run = functools.partial(original, session, output_names)
    if calls.active.model is not None:
        return run(input_feed, run_options)
    return calls.call(
        _Run(session, output_names), lambda **feed: run(feed, run_options), (), dict(input_feed)
    )


def install(onnxruntime: Any) -> None:
    if settings.RECORDING:
        patching.around(onnxruntime.InferenceSession, "run", _run)
