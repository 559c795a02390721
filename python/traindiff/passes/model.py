"""What the recording of a forward pass needs to know of a framework's model."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from traindiff.core import inspection, recorder, sites
from traindiff.passes import arrays

_NARROWEST_FIRST = ("int8", "float8", "bfloat16", "float16", "float32", "float64")


class Layer(NamedTuple):
    name: str  # "" for the model itself
    module: Any
    stack: list[str]  # of the lines that made it
    weights: list[Any]  # its own

    @property
    def is_library(self) -> bool:
        home = getattr(sys.modules.get(type(self.module).__module__), "__file__", None)
        return not sites.is_user_file(home or "")

    @property
    def settings(self) -> list[str]:
        return sorted(inspection.plain_settings(getattr(self.module, "__dict__", {})))


class Watcher:
    """Sees the layers of one pass. What it returns takes the place of what it was given."""

    def enter(self, layer: Layer, arguments: Any) -> Any:
        return arguments

    def leave(self, layer: Layer, result: Any) -> Any:
        return result

    def on_op(self, op: str, given: Any, result: Any, is_view: bool, is_random: bool) -> None:
        pass

    def around(self, layer: Layer, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        args, kwargs = self.enter(layer, (args, kwargs))
        return self.leave(layer, call(*args, **kwargs))


class Model:
    """One outermost call. As it stands, it serves a model whose layers cannot be seen."""

    has_layers = False
    is_fit = False

    def __init__(self, name: str, signature_of: Any = None) -> None:
        self.name = name
        self._signature_of = signature_of

    def counts(self) -> bool:
        """Asked after the call, which may have turned out to train, or to hold no model."""
        return True

    def inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> arrays.Named:
        given = {**{str(i): each for i, each in enumerate(args)}, **kwargs}
        return arrays.within({k: it for k, it in given.items() if not self.is_weights(it)}, depth=2)

    def is_weights(self, argument: Any) -> bool:
        """A functional model is given them with each call."""
        return False

    def results(self, result: Any) -> list[tuple[str, int, Any]]:
        """The names, kinds and arrays to record."""
        found = arrays.within(result, enters_objects=True)
        if not found and (numbers := arrays.plain_values(result)):
            found = [("", self.array_of(numbers))]
        return [(f"{self.name}.{key}".rstrip("."), recorder.OUTPUT, it) for key, it in found]

    def array_of(self, numbers: list[float]) -> Any:
        import numpy as np

        return np.array(numbers, "float64")

    def argument_names(self) -> list[str]:
        try:
            parameters = inspect.signature(self._signature_of).parameters.values()
        except (TypeError, ValueError):
            return []
        return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]

    def dtypes(self) -> Iterable[object]:
        """Those that it computes in, beside those of its inputs and outputs."""
        return ()

    def may_be_time_major(self) -> bool:
        return False

    def watching(self, watcher: Watcher) -> contextlib.AbstractContextManager[Any]:
        """While it lasts, `watcher` is shown the calls of the layers."""
        return contextlib.nullcontext()

    def watching_ops(self, watcher: Watcher) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()


def narrowest(dtypes: Iterable[object]) -> str:
    names = {str(dtype).rpartition(".")[2] for dtype in dtypes}
    starts = (each for each in _NARROWEST_FIRST if any(name.startswith(each) for name in names))
    return next(starts, "float32")
