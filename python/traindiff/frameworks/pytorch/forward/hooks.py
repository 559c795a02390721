"""Finds the outermost calls of PyTorch's models, and of functions that `torch.compile` has made."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

import torch

from traindiff.core import imports, notes, patching, training
from traindiff.frameworks.pytorch import cuda, modules, private, switches, tensors
from traindiff.frameworks.pytorch.forward import layers
from traindiff.frameworks.pytorch.forward.values import Tensors
from traindiff.observe import lifecycle
from traindiff.passes import arrays, calls
from traindiff.passes.model import Model, Watcher

_layers: layers.Layers | None = None  # of the pass that is being studied


def _holds_state(module: Any) -> bool:
    """A loss, a metric, an observer or a transform of images is a module too, but no model."""
    own = module.__dict__
    if own.get("_parameters") or "_packed_params" in own or "_c" in own:
        return True
    children = own.get("_modules", {}).values()
    is_helper = type(module).__module__.startswith(("torch.nn.modules.loss", "torch.ao.quant"))
    is_computed = bool(own.get("_buffers")) and not is_helper
    return is_computed or any(child is not None and _holds_state(child) for child in children)


def _autocast_dtypes() -> list[Any]:
    if not hasattr(torch, "get_autocast_dtype"):
        return []
    devices = (device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device))
    return list(map(torch.get_autocast_dtype, devices))


def _is_quantized(module: Any) -> bool:
    weights = module._parameters.values()
    is_packed = "_packed_params" in module.__dict__ or "quantized" in type(module).__module__
    return is_packed or any(
        it is not None
        and (
            it.dtype in (torch.int8, torch.uint8)
            or "Quant" in type(it).__name__
            or "Int8" in type(it).__name__
        )
        for it in weights
    )


class _Call(Model):
    def __init__(self, name: str, module: Any, updates: Callable[[], int], may_count: bool) -> None:
        super().__init__(name, getattr(module, "forward", None))
        self._module = module
        self._updates = updates
        self._before = updates()
        self._may_count = may_count
        self.has_layers = not isinstance(module, torch.jit.ScriptModule)

    def counts(self) -> bool:
        return self._may_count and self._updates() == self._before

    def array_of(self, numbers: list[float]) -> Any:
        with tensors.unobserved():
            return torch.tensor(numbers, dtype=torch.float64, device="cpu")

    def _parts(self) -> Iterable[Any]:
        return () if self._module is None else self._module.modules()

    def dtypes(self) -> Iterable[object]:
        weights = (
            it for part in self._parts() for it in part._parameters.values() if it is not None
        )
        quantized = ["int8"] * any(map(_is_quantized, self._parts()))
        return itertools.chain(
            (it.dtype for it in weights if it.is_floating_point()), quantized, _autocast_dtypes()
        )

    def may_be_time_major(self) -> bool:
        return any(part.__dict__.get("batch_first") is False for part in self._parts())

    @contextlib.contextmanager
    def watching(self, watcher: Watcher) -> Iterator[None]:
        global _layers
        _layers = layers.Layers(watcher)
        try:
            with layers.uncompiled():
                yield
        finally:
            _layers = None

    def watching_ops(self, watcher: Watcher) -> Any:
        return layers.Ops(watcher)


class _Watch:
    def __init__(self, updates: Callable[[], int], has_optimizer: Callable[[], bool]) -> None:
        self._updates = updates
        self._has_optimizer = has_optimizer

    def _trains(self) -> bool:
        return bool(training.state.trainers) or self._has_optimizer()

    def _describe(self, name: str, module: Any) -> _Call:
        is_learning = torch.is_grad_enabled() and (module is None or module.training)
        is_in_training = private.graph_task_id() != -1 or (is_learning and self._trains())
        is_inner = private.is_transforming() or getattr(module, "_is_replica", False)
        if cuda.is_capturing() and not self._trains():
            notes.skipped(f"the outputs of {name} in the replays of a CUDA graph")
        is_unreadable = private.is_tracing() or cuda.is_capturing()
        return _Call(name, module, self._updates, not (is_in_training or is_inner or is_unreadable))

    def of_module(self, module: Any) -> _Call | None:
        inner = modules.unwrapped(module)
        return self._describe(type(inner).__name__, inner) if _holds_state(module) else None

    def of_function(self, function: Any) -> _Call:
        owner = getattr(getattr(function, "_torchdynamo_orig_callable", None), "__self__", None)
        if isinstance(owner, torch.nn.Module):
            return self._describe(type(owner).__name__, owner)
        return self._describe(function.__name__, None)


def _leave_to_interpreter(functions: list[Any], eval_frame: Any) -> None:
    """Dynamo would compile these frames, and keep the graphs of all models in their one cache."""
    for function in functions:
        eval_frame.skip_code(function.__code__)


def _pass_for_unpatched(call: Any, variables: Any) -> None:
    """Dynamo traces a patched `__call__` and guards on more, so it would compile again where the
    plain script does not. It takes the one that it found at its import for PyTorch's own."""
    found = getattr(variables, "unpatched_nn_module_call", None)
    home = getattr(found, "__globals__", {}).get("__name__", "")
    if found is call.__wrapped__ or home.startswith("traindiff."):
        variables.unpatched_nn_module_call = call


def _watch_modules(watch: _Watch) -> Any:
    original, active = torch.nn.Module.__call__, calls.active

    def inner_call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if _layers is None:
            return original(module, *args, **kwargs)
        return _layers.call(original, module, args, kwargs)

    @functools.wraps(original)
    def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if private.is_compiling() or (active.model is not None and _layers is None):
            return original(module, *args, **kwargs)
        if active.model is not None or (model := training.attempt(watch.of_module, module)) is None:
            return (original if active.model is None else inner_call)(module, *args, **kwargs)
        return calls.call(model, functools.partial(inner_call, module), args, kwargs)

    patching.replace(torch.nn.Module, "__call__", call)
    imports.when_imported(
        "torch._dynamo.variables.nn_module", functools.partial(_pass_for_unpatched, call)
    )
    return call


def _watch_compiled_functions(watch: _Watch) -> Any:
    """The models that one calls are part of its graph, where no hook runs."""

    def watched(compiled: Any) -> Any:
        if not isinstance(compiled, FunctionType):
            return compiled

        @functools.wraps(compiled)
        def call(*args: Any, **kwargs: Any) -> Any:
            if private.is_compiling() or calls.active.model is not None:
                return compiled(*args, **kwargs)
            model = training.attempt(watch.of_function, compiled)
            return (
                compiled(*args, **kwargs)
                if model is None
                else calls.call(model, compiled, args, kwargs)
            )

        return call

    def compiling(original: Any, /, *args: Any, **options: Any) -> Any:
        made = original(*args, **options)
        # Without a function it gives a decorator, which comes back here.
        return made if (args[0] if args else options.get("model")) is None else watched(made)

    patching.around(torch, "compile", compiling)
    return watched(lambda: None)


def _note_switches() -> None:
    if lifecycle.has_called_model and not training.state.trainers:
        switches.note_in_effect()


def install(updates: Callable[[], int], has_optimizer: Callable[[], bool]) -> None:
    """`updates` counts the backward passes and the calls of optimizers so far."""
    arrays.kinds[torch.Tensor] = Tensors()
    watch = _Watch(updates, has_optimizer)
    wrappers = [_watch_modules(watch), _watch_compiled_functions(watch)]
    imports.when_imported(
        "torch._dynamo.eval_frame", functools.partial(_leave_to_interpreter, wrappers)
    )
    lifecycle.when_ending.append(_note_switches)
    if calls.IS_STUDIED:
        layers.note_origins()
