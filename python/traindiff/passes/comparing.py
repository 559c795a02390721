"""Records forward passes for `compare`, and for the replay that looks for a first layer."""

from __future__ import annotations

import contextlib
import random
import threading
from typing import Any

from traindiff.core import given, inspection, training
from traindiff.core.request_types import Jitter, Passes
from traindiff.observe import lifecycle
from traindiff.passes import arrays, calls, described, trace
from traindiff.passes.model import Layer, Model, Watcher

_ARGUMENT = " (argument)"


class _Jittering(Watcher):
    """Stands for another order of sums, or a narrower type, in each layer that has weights."""

    def __init__(self, request: Jitter) -> None:
        self._size = 2.0**-request.bits
        self._chance = random.Random(request.bits)

    def moved(self, value: Any) -> Any:
        found = [(arrays.of(array), array) for _, array in arrays.within(value, depth=2)]
        floats = [(kind, it) for kind, it in found if kind.is_real(it) and kind.is_float(it)]
        new = {id(it): kind.jittered(it, self._size, self._chance) for kind, it in floats}
        return arrays.replaced(value, new)

    def leave(self, layer: Layer, result: Any) -> Any:
        return self.moved(result) if layer.weights else result


def _with_given_arguments(model: Model, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """One at a time, since a script may pass the same array twice."""
    given_args, given_kwargs = list(args), dict(kwargs)
    named = described.named_inputs(model, args, kwargs)
    for (place, _), (name, array) in zip(model.inputs(args, kwargs), named):
        key = place.partition(".")[0]
        holder, index = (given_kwargs, key) if key in kwargs else (given_args, int(key))
        holder[index], _ = trace.with_given(holder[index], array, name + _ARGUMENT)  # type: ignore[index]
    return tuple(given_args), given_kwargs


@training.guarded
def _guarded(work: Any, *args: Any) -> None:
    work(*args)


class Comparing:
    def __init__(self, request: Passes, jitter: Jitter | None) -> None:
        self._request = request
        self._jitter = None if jitter is None else _Jittering(jitter)
        self._one_at_a_time = threading.Lock()
        self._open: described.Pass | None = None
        self._after = contextlib.ExitStack()
        lifecycle.when_ending.append(lambda: training.in_passing(self._commit))

    def _commit(self) -> None:
        self._after.close()
        ended, self._open = self._open, None
        if ended is not None:
            ended.commit()

    def _begin(self, model: Model, args: Any, kwargs: Any) -> tuple[described.Pass, Any, Any]:
        calls.new_step()
        step = inspection.step()
        is_traced = step in self._request.with_layers or step in self._request.with_ops
        begun = described.Pass(
            model,
            args,
            kwargs,
            trace.Trace(step in self._request.with_ops, self._jitter) if is_traced else None,
        )
        if given.has_any("", _ARGUMENT):
            args, kwargs = _with_given_arguments(model, args, kwargs)
        return begun, args, kwargs

    def _end(self, model: Model, ended: described.Pass, result: Any) -> None:
        wants_all = not (self._request.with_layers or self._request.with_ops)
        if not ended.end(result, with_outputs=wants_all or ended.trace is not None):
            return
        self._open = ended
        if (
            ended.trace is None
            or inspection.step() not in self._request.with_ops
            or not calls.is_main_thread()
        ):
            return self._commit()
        # What the script makes of the outputs, up to its next call, belongs to the trace.
        ended.trace.is_after = True
        self._after.enter_context(model.watching_ops(ended.trace))

    def __call__(self, model: Model, function: calls.Function, args: Any, kwargs: Any) -> Any:
        if not calls.can_be_step():
            return function(*args, **kwargs)
        with self._one_at_a_time:
            _guarded(self._commit)
            if (begun := training.attempt(self._begin, model, args, kwargs)) is None:
                return function(*args, **kwargs)
            current, args, kwargs = begun
            with contextlib.ExitStack() as stack:
                if (watcher := current.trace or self._jitter) is not None:
                    stack.enter_context(model.watching(watcher))
                if current.trace is not None:
                    stack.enter_context(model.watching_ops(current.trace))
                result = function(*args, **kwargs)
            if self._jitter is not None and model.counts() and not model.is_fit:
                result = self._jitter.moved(result)
            _guarded(self._end, model, current, result)
        return result
