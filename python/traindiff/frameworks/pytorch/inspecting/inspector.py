"""Adds to PyTorch's steps what a comparison needs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim import optimizer as optimizer_hooks

from traindiff.core import inspection, notes, patching, requests, sites, training
from traindiff.core.request_types import Float64
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import cuda, distributed, private, tensors
from traindiff.frameworks.pytorch.inspecting import calls, compiling, float64
from traindiff.frameworks.pytorch.inspecting.batches import Batches
from traindiff.frameworks.pytorch.inspecting.draws import Draws
from traindiff.frameworks.pytorch.inspecting.first_pass import FirstPass, generator_states
from traindiff.frameworks.pytorch.inspecting.layer_values import LayerValues
from traindiff.frameworks.pytorch.inspecting.loaders import Loaders
from traindiff.frameworks.pytorch.inspecting.ops import Ops
from traindiff.frameworks.pytorch.inspecting.start import Start
from traindiff.frameworks.pytorch.inspecting.updates import Updates
from traindiff.frameworks.pytorch.state import State

_IN_FLOAT64 = requests.has(Float64)


def _first_sequence(roots: list[Any]) -> int:
    seen, waiting = set(), [root.grad_fn for root in roots]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    return min((node._sequence_nr() for node in seen if hasattr(node, "_sequence_nr")), default=0)


def _is_hands_off() -> bool:
    """While a CUDA graph is captured, nothing may be copied to the host."""
    return bool(private.is_compiling() or training.state.ended or cuda.is_capturing())


def _quietly(work: Callable[..., Any], *args: Any) -> None:
    with private.without_overrides():
        training.attempt(work, *args)


def _swap_module_call(old: Any, new: Any) -> None:
    """A patch of the script's own is part of what it computes, so it stays."""
    if torch.nn.Module.__call__ is old:
        torch.nn.Module.__call__ = new


def _note_autocast(context: Any, *_: Any, **__: Any) -> None:
    if context._enabled:
        notes.autocast(str(context.fast_dtype).rpartition(".")[2])


class _Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, run: Callable[[Any, Any, dict[str, Any]], Any]) -> None:
        super().__init__()
        self._run = run

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _is_hands_off():
            return func(*args, **(kwargs or {}))
        return self._run(func, args, kwargs or {})


class Inspector:
    def __init__(
        self, state: State, trained: Callable[[], list[Any]], end_manual_update: Callable[[], None]
    ) -> None:
        self._state = state
        self._end_manual_update = end_manual_update
        self._trained = trained
        self._calls = calls.Calls(state.module_names)
        self._start = Start(state, trained)
        self._first_pass = FirstPass(self._start.take, self._calls)
        self._layers = LayerValues(self._calls)
        self._ops = Ops(self._calls)
        self._batches = Batches(self._calls)
        self._loaders = Loaders(self._calls)
        self._updates = Updates(state)
        self._draws = Draws(self._calls) if inspection.ALIGNING else None
        self._is_updating = False
        self._is_widening = False  # to float64, from a model's call until the backward pass
        self._is_in_compiled_code = False
        self._generators: list[Any] = []  # their states when the backward pass began
        self._mode = _Mode(self._run_op)
        self._mode.__enter__()
        if self._draws is not None:
            self._draws.start()
        self._plain_call = torch.nn.Module.__call__
        patching.around(torch.nn.Module, "__call__", self._call_module)
        self._watched_call = torch.nn.Module.__call__
        patching.after(torch.autocast, "__init__", lambda _, it, *a, **k: _note_autocast(it))
        optimizer_hooks.register_optimizer_step_pre_hook(self._with_closure)
        compiling.install(self._in_compiled_code)
        if _IN_FLOAT64:
            float64.widen_recomputations()
        inspection.framework_rank = lambda: distributed.rank_and_world()[0]

    def _is_tracing(self) -> bool:
        is_plain = not (self._is_updating or private.is_transforming())
        return (
            self._calls.has_begun
            and not self._calls.is_evaluating
            and is_plain
            and inspection.is_traced()
        )

    def _run_op(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._is_widening:
            function, args, kwargs = float64.widened(function, args, kwargs)
        if self._first_pass.is_watching:
            result = self._first_pass.run(function, args, kwargs)
        else:
            result = function(*args, **kwargs)
        if self._is_tracing() and not calls.is_in_backward():
            _quietly(self._ops.on_op, function, args, kwargs, result)
        return result

    def _call_module(self, original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_unwatched = _is_hands_off() or self._is_in_compiled_code or private.is_tracing()
        if is_unwatched or self._calls.is_elsewhere(module):
            return original(module, *args, **kwargs)
        depth = len(self._calls.running)
        _quietly(self._before_module, module, (args, kwargs))
        try:
            result = original(module, *args, **kwargs)
            if len(self._calls.running) > depth:
                _quietly(self._tap, self._calls.running[-1], False, result)
            return result
        finally:
            if len(self._calls.running) > depth:
                self._calls.leave()

    def _before_module(self, module: Any, arguments: Any) -> None:
        if not self._calls.running and not calls.is_in_backward():
            self._before_model(module, list(module.parameters()), arguments)
        self._tap(self._calls.enter(module), True, arguments)

    def _before_model(self, model: Any, parameters: list[Any], arguments: Any) -> None:
        if not private.is_transforming():
            self._end_manual_update()
        self._is_updating = False  # A scaler may have skipped the last update.
        if self._first_pass.is_watching:
            self._first_pass.before_model(parameters)
        self._calls.begin_outermost(model, parameters)
        self._is_widening |= _IN_FLOAT64 and self._calls.is_training and bool(parameters)
        is_frozen = not (torch.is_grad_enabled() or any(each.requires_grad for each in parameters))
        if self._calls.is_loading or not parameters or is_frozen:  # as a teacher or an average is
            return
        self._loaders.before_model(self._calls.is_training)
        if self._calls.is_training and not private.is_transforming():
            args, kwargs = arguments
            self._batches.add("input", {**dict(enumerate(args)), **kwargs}, model)

    def _tap(self, call: calls.Call, is_input: bool, value: Any) -> None:
        if not call.name or call.is_wrapped or not call.has_parameters:
            return
        if self._first_pass.is_watching and self._calls.is_training and not is_input:
            self._first_pass.after_layer(call.name)
        if not self._is_tracing() or self._calls.is_loading:
            return
        if calls.is_in_backward():
            self._layers.tap_again(call.name, is_input, value)
        elif (tensor := self._layers.tap(call.name, is_input, value)) is not None:
            self._ops.on_value(inspection.input_name(call.name) if is_input else call.name, tensor)

    @contextlib.contextmanager
    def _in_compiled_code(self, compiled: Any, arguments: Any) -> Iterator[None]:
        """The compiler would trace the agent's hooks, and make another program of them."""
        if self._is_in_compiled_code:
            yield
            return
        if not self._calls.running and not calls.is_in_backward():
            _quietly(self._before_model, compiled, self._trained(), arguments)
        is_on_top = torch.overrides._get_current_function_mode() is self._mode
        _swap_module_call(self._watched_call, self._plain_call)
        self._is_in_compiled_code = True
        states = (
            generator_states() if self._first_pass.is_watching and self._calls.is_training else []
        )
        try:
            with torch.overrides._pop_mode_temporarily() if is_on_top else contextlib.nullcontext():
                yield
        finally:
            self._is_in_compiled_code = False
            _swap_module_call(self._plain_call, self._watched_call)
            self._calls.end_outermost()
            with private.without_overrides():
                self._first_pass.note_if_drawn("compiled code", states)

    def on_new_optimizer(self) -> None:
        self._calls.has_begun = True

    def before_backward(self, roots: list[Any]) -> None:
        notes.landmark(what="backward", settings=[], stack=sites.user_stack())
        self._is_widening = False
        is_traced = inspection.is_traced()
        if self._calls.micro_batch == 0 and (is_traced or self._first_pass.is_watching):
            first = self._calls.start_of_pass(_first_sequence(roots))
            self._first_pass.end(first)
            self._layers.drop_before(first)
            self._batches.drop_before(first)
        if is_traced:
            _quietly(self._ops.on_losses, roots)
            self._generators = generator_states()
        self._layers.is_in_scripts_pass = True

    def after_backward(self, has_engine: bool) -> None:
        self._layers.is_in_scripts_pass = False
        self._calls.micro_batch += 1
        with tensors.unobserved(), private.without_overrides():
            if not has_engine:  # What DeepSpeed leaves on the parameters is not the gradient.
                self._updates.after_backward()
            if inspection.is_traced():
                weights = [item.tensor for item in self._state.items if item.tensor.requires_grad]
                self._ops.watch([each for _, each in self._updates.gradients()], weights)
                has_drawn = not all(map(torch.equal, self._generators, generator_states()))
                self._layers.recomputes_otherwise |= has_drawn

    def before_step(self, optimizer: Any) -> None:
        self._is_updating, self._is_widening = True, False
        with tensors.unobserved(), private.without_overrides():
            self._updates.before_step(optimizer)

    def before_manual_update(self) -> None:
        with tensors.unobserved():
            self._updates.put_gradients("gradient ")

    def _with_closure(self, optimizer: Any, args: Any, kwargs: Any) -> Any:
        """A step that is given a closure makes its gradients only once it has begun."""
        closure = args[1] if len(args) > 1 else kwargs.get("closure")
        if private.is_compiling() or not callable(closure):
            return None

        def watched() -> Any:
            self._is_updating = False
            loss = closure()
            training.attempt(self.before_step, optimizer)
            return loss

        if len(args) > 1:
            return (args[0], watched, *args[2:]), kwargs
        return args, {**kwargs, "closure": watched}

    def after_step(self, stepped: list[Any]) -> None:
        with private.without_overrides():
            self._updates.after_step(stepped)

    def add_step_zero(self, snapshot: Snapshot) -> None:
        self._start.add_buffers(snapshot)

    def add_update(self, snapshot: Snapshot) -> None:
        with private.without_overrides():
            self._first_pass.end(0)
            self._first_pass.report({id(item.tensor): item.name for item in self._state.items})
            for part in (self._layers, self._batches, self._loaders, self._updates, self._draws):
                if part is not None:
                    part.move_to(snapshot)
            self._ops.note()
        self._calls.micro_batch, self._is_updating = 0, False
        # Under a mode of the script's own, ours stays and passes every call on.
        is_on_top = torch.overrides._get_current_function_mode() is self._mode
        if is_on_top and inspection.is_past_tracing() and not _IN_FLOAT64:
            self._mode.__exit__(None, None, None)
