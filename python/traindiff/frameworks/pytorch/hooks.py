"""Connects the agent to PyTorch."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch.nn.modules import module as module_hooks
from torch.optim import optimizer as optimizer_hooks

from traindiff.core import imports, inspection, notes, patching, settings, sites, training
from traindiff.frameworks.pytorch import (
    cuda,
    deepspeed,
    graphs,
    modules,
    private,
    tensors,
    wrappers,
)
from traindiff.frameworks.pytorch.forward import hooks as forward_hooks
from traindiff.frameworks.pytorch.steps import Steps, leaves_of
from traindiff.frameworks.pytorch.update import Extent
from traindiff.observe import activity, lifecycle
from traindiff.observe.chance import results

# PyTorch takes gradients for itself too: to compile, to checkpoint, to check them.
_CALLERS_IN_TORCH = ("torch._tensor", "torch._functorch.eager_transforms")
_MOST_SEARCHES = 8  # An inner loop can make new optimizers at every step.


def _unwrapped(tensor: Any) -> Any:
    while private.is_wrapped(tensor):
        tensor = private.unwrap(tensor)
    return tensor


def _real_tensors(value: Any) -> list[Any]:
    found = [_unwrapped(tensor) for _, tensor in tensors.within(value)]
    return [t for t in found if not (isinstance(t, private.fake_type) or private.is_functional(t))]


def _is_in_pass() -> bool:
    return bool(private.graph_task_id() != -1)


def _is_scripts_own_pass() -> bool:
    frame: FrameType | None = sys._getframe(2)
    while (caller := sites.module_of(frame)).startswith(("traindiff.", "torch._dynamo.")) and frame:
        frame = frame.f_back
    if caller.startswith("torch.") and caller not in _CALLERS_IN_TORCH:
        return False
    return not _is_in_pass()


@training.guarded
def _observe(work: Callable[..., None], *args: Any) -> None:
    with tensors.unobserved():
        work(*args)


@training.guarded
def _notice(work: Callable[..., None], *args: Any) -> None:
    """For work that seldom reads a tensor, and hides itself when it does."""
    work(*args)


class Hooks:
    """PyTorch calls these through attributes, so that they can be hidden from its compiler."""

    _HIDDEN = ("backward", "grad", "before_step", "after_step", "registered", "observe")

    def __init__(self) -> None:
        self.registry = modules.Registry()
        self.steps = Steps(self.registry)
        self.steps.batches.await_input()
        self._outermost_step: FrameType | None = None
        self.has_new_optimizers = False
        self._searches = 0
        self.optimizer_calls = 0

    def start_afresh(self) -> None:
        """A forked child trains on its own, though perhaps its parent's modules."""
        batches = self.steps.batches
        self.steps = Steps(self.registry)
        self.steps.batches = batches
        self.registry.changed = True
        self._outermost_step = None
        self._searches = 0

    def hide_from_compiler(self, dynamo: Any) -> None:
        """It slows each hook, and so waits until something is to be compiled."""

        def hide(*_: Any, **__: Any) -> None:
            for name in self._HIDDEN if self._HIDDEN[0] not in vars(self) else ():
                setattr(self, name, dynamo.disable(getattr(self, name)))

        if settings.STARTED_LATE:
            hide()
        patching.before(dynamo, "eval_frame.OptimizeContext.__init__", hide)

    def is_inside_step(self) -> bool:
        frame = sys._getframe(1) if self._outermost_step is not None else None
        while frame is not None and frame is not self._outermost_step:
            frame = frame.f_back
        return frame is not None

    def _find_wrappers(self) -> None:
        """It looks at every object, so it is done only for optimizers that have yet to step."""
        self.has_new_optimizers = False
        if len(new := self.steps.unused_optimizers()) > 1 and self._searches < _MOST_SEARCHES:
            self._searches += 1
            wrappers.bracket_all(new, functools.partial(self.in_one_update, Extent.WRAPPER))
            self.registry.changed = True

    def observe(self, work: Callable[..., None], *args: Any) -> None:
        _observe(work, *args)

    def in_one_update(self, extent: Extent, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (
            self.steps.update is not None
            and self.steps.update.extent is not Extent.PASS
            or cuda.is_capturing()
        ):
            return original(*args, **kwargs)
        self.observe(self.steps.begin_update, extent)
        try:
            result = original(*args, **kwargs)
        except BaseException:
            self.steps.update = None
            raise
        self.observe(self.steps.end_update)
        return result

    def _after_pass(self, gradients: dict[int, Any] | None) -> None:
        if not cuda.is_capturing():
            self.steps.after_backward(gradients)

    def _before_pass(self, outputs: Any, inputs: Any, accumulates: bool) -> None:
        roots = _real_tensors(outputs)
        if self.has_new_optimizers:
            self._find_wrappers()
        if roots and cuda.is_capturing():
            graphs.add_pass(roots, _real_tensors(inputs) or leaves_of(roots))
        elif roots and self.is_inside_step():
            self.steps.before_backward_in_step(roots, accumulates)
        elif roots:
            given = None if inputs is None else _real_tensors(inputs)
            self.steps.before_backward(roots, given or None, accumulates)

    def backward(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not _is_scripts_own_pass():
            result = original(*args, **kwargs)
            if self.steps.update is not None and not _is_in_pass():
                _observe(self.steps.end_update_in_pass)
            return result
        _observe(
            self._before_pass,
            args[0] if args else kwargs.get("tensors"),
            kwargs.get("inputs"),
            True,
        )
        result = original(*args, **kwargs)
        _notice(self._after_pass, None)
        self.steps.batches.await_input()
        return result

    def grad(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = {**dict(zip(("outputs", "inputs"), args)), **kwargs}
        if not _is_scripts_own_pass() or "outputs" not in given or "inputs" not in given:
            return original(*args, **kwargs)
        if kwargs.get("create_graph") and not private.is_transforming():
            return original(*args, **kwargs)  # A derivative that is part of the loss.
        if hasattr(given["inputs"], "__next__"):  # as from model.parameters(): it can be read once
            given["inputs"] = tuple(given["inputs"])
            args = (*args[:1], given["inputs"], *args[2:]) if len(args) > 1 else args
            kwargs = {name: given[name] for name in kwargs}
        _observe(self._before_pass, given["outputs"], given["inputs"], False)
        result = original(*args, **kwargs)
        _observe(self._after_grad, given["inputs"], result)
        self.steps.batches.await_input()
        return result

    def _after_grad(self, inputs: Any, result: Any) -> None:
        results = result.values() if isinstance(result, dict) else result
        pairs = zip(_real_tensors(inputs), results)
        self._after_pass({id(t): _unwrapped(g) for t, g in pairs if g is not None})

    def before_step(self, optimizer: Any) -> None:
        self.optimizer_calls += 1
        if self.is_inside_step():
            return _observe(self.steps.before_inner_step, optimizer)
        self._outermost_step = _frame_of_step()
        if cuda.is_capturing():
            _observe(graphs.add_step, optimizer)
        else:
            _notice(self.steps.before_optimizer_step, optimizer, _is_in_pass())

    def after_step(self, optimizer: Any) -> None:
        if _frame_of_step() is self._outermost_step or not self.is_inside_step():
            self._outermost_step = None
            _notice(self.steps.after_optimizer_step, _is_in_pass())

    def registered(self, work: Callable[..., None], *args: Any) -> None:
        try:
            work(*args)
        except Exception as error:
            notes.skipped(f"a module or a batch on which its own hooks failed: {error!r}")


def _frame_of_step() -> FrameType | None:
    """The frame that calls an optimizer's hooks. It lasts as long as the step."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and sites.module_of(frame) != "torch.optim.optimizer":
        frame = frame.f_back
    return frame


def _watch_modules(hooks: Hooks) -> None:
    registry = hooks.registry

    def on(work: Callable[..., None], arguments: int) -> Callable[..., None]:
        def hook(*args: Any) -> None:
            if not private.is_compiling():
                hooks.registered(work, *args[:arguments])

        return hook

    module_hooks.register_module_parameter_registration_hook(on(registry.add_parameter, 2))
    module_hooks.register_module_buffer_registration_hook(on(registry.add_buffer, 3))
    module_hooks.register_module_module_registration_hook(on(registry.add, 1))
    patching.before(torch.nn.Module, "__setstate__", on(registry.add, 1))  # copies and pickles
    patching.before(torch, "jit.ScriptModule.__init__", on(registry.add, 1), optional=True)


def _watch_loaders(hooks: Hooks) -> None:
    def next_batch(original: Any, iterator: Any) -> Any:
        batch = original(iterator)
        hooks.registered(hooks.steps.batches.on_loader_batch, batch)
        return batch

    def made(_: Any, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("in_order") is False and kwargs.get("num_workers", 2) > 1:
            notes.concurrency(what="unordered results", at=sites.user_line())

    def arriving(original: Any, iterator: Any) -> Any:
        # It also waits here for persistent workers to start an epoch.
        if (
            getattr(iterator, "_in_order", True)
            or sites.function_of(sites.caller()) != "_next_data"
        ):
            return original(iterator)
        if not hasattr(iterator, "_traindiff_arrivals"):
            iterator._traindiff_arrivals = results.Arrivals("DataLoader")
        arrivals = iterator._traindiff_arrivals
        while (ready := arrivals.take(len(arrivals) >= iterator._tasks_outstanding)) is None:
            arrivals.add(*original(iterator))
        return ready

    loading = torch.utils.data.dataloader
    patching.around(loading, "_MultiProcessingDataLoaderIter._get_data", arriving, optional=True)
    patching.around(loading, "_BaseDataLoaderIter.__next__", next_batch)
    patching.before(loading.DataLoader, "__init__", made)


def _watch_saving(hooks: Hooks) -> None:
    def saving(obj: Any = None, f: Any = None, *args: Any, **kwargs: Any) -> None:
        activity.note_write(f)
        with tensors.unobserved():
            training.in_passing(hooks.steps.hold_modules)

    patching.before(torch, "save", saving)
    patching.before(torch, "jit.save", saving, optional=True)


def _watch_gradients(hooks: Hooks) -> None:
    patching.around(torch.autograd, "backward", lambda *a, **k: hooks.backward(*a, **k))
    patching.around(torch.autograd, "grad", lambda *a, **k: hooks.grad(*a, **k))
    # TorchScript knows these two by identity.
    register = getattr(sys.modules.get("torch.jit._builtins"), "_register_builtin", None)
    for name in ("backward", "grad") if register is not None else ():
        register(getattr(torch.autograd, name), f"aten::{name}")  # type: ignore[misc]


def _watch_optimizers(hooks: Hooks) -> None:
    def made(optimizer: Any, *_: Any, **__: Any) -> None:
        hooks.has_new_optimizers = True
        hooks.steps.on_new_optimizer(optimizer)

    optimizer_hooks.register_optimizer_step_pre_hook(lambda it, *_: hooks.before_step(it))
    optimizer_hooks.register_optimizer_step_post_hook(lambda it, *_: hooks.after_step(it))
    patching.before(torch.optim.Optimizer, "__init__", made)


def _watch_scaling(hooks: Hooks) -> None:
    def stepping(original: Any, scaler: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        calls, losses = hooks.optimizer_calls, hooks.steps.losses
        losses.scale = getattr(scaler, "_scale", None)
        result = original(scaler, optimizer, *args, **kwargs)
        is_watched = isinstance(optimizer, torch.optim.Optimizer) and hooks.steps.update is None
        if losses.scale is not None and is_watched and hooks.optimizer_calls == calls:
            losses.drop()  # It has skipped a batch that overflowed.
        return result

    scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    patching.around(scaler, "step", stepping)


def _watch_graphs(hooks: Hooks) -> None:
    def replaying(original: Any, graph: Any) -> Any:
        if (captured := graphs.of(graph)) is None:
            return original(graph)
        if hooks.is_inside_step():  # as its closure
            result = original(graph)
            hooks.observe(hooks.steps.before_backward_in_step, captured.roots, True)
            return result
        hooks.observe(hooks.steps.before_replay, captured)
        result = original(graph)
        hooks.observe(hooks.steps.after_replay, captured)
        return result

    patching.before(torch.cuda, "CUDAGraph.capture_begin", lambda it, *_, **__: graphs.begin(it))
    patching.before(torch.cuda, "CUDAGraph.capture_end", lambda it, *_, **__: graphs.end(it))
    patching.around(torch.cuda, "CUDAGraph.replay", replaying)


def _watch_deepspeed(hooks: Hooks, module: Any) -> None:
    def making(original: Any, /, *args: Any, **kwargs: Any) -> None:
        with training.muted():  # Some versions step the optimizer, to make its state.
            original(*args, **kwargs)

    def updating(original: Any, engine: Any, /, *args: Any, **kwargs: Any) -> Any:
        hooks.steps.losses.scale = training.attempt(deepspeed.loss_scale, engine)
        return hooks.in_one_update(Extent.ENGINE, original, engine, *args, **kwargs)

    def made(_: Any, engine: Any, /, *__: Any, **___: Any) -> None:
        hooks.steps.losses.has_engine = True
        deepspeed.pair_masters(engine)

    patching.around(module, "DeepSpeedEngine.__init__", making)
    patching.after(module, "DeepSpeedEngine.__init__", made)
    patching.around(module, "DeepSpeedEngine._take_model_step", updating)


def install() -> None:
    hooks = Hooks()
    training.when_starting_afresh.append(hooks.start_afresh)
    imports.when_imported("torch._dynamo", hooks.hide_from_compiler)
    _watch_optimizers(hooks)
    _watch_scaling(hooks)
    _watch_graphs(hooks)
    imports.when_imported("deepspeed.runtime.engine", functools.partial(_watch_deepspeed, hooks))
    _watch_gradients(hooks)
    _watch_saving(hooks)
    _watch_modules(hooks)
    _watch_loaders(hooks)
    forward_hooks.install(
        lambda: hooks.steps.passes + hooks.optimizer_calls,
        lambda: bool(hooks.steps.made_optimizers),
    )
    if inspection.WANTED:
        hooks.steps.add_inspector()
    # A global hook would be traced into compiled code.
    patching.before(
        torch, "compile", lambda *_, **__: hooks.steps.batches.stop_awaiting(for_good=True)
    )
    lifecycle.when_only_children_trained.append(
        lambda: hooks.registered(hooks.steps.join_as_parent)
    )
