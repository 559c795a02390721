"""Watches PyTorch's first forward pass: how each parameter is used, and each layer's values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn.modules import module as module_hooks

from traindiff.core import inspection, notes, recorder, training
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import private, tensors

_TRANSPOSING = {"t", "T", "mT", "transpose", "swapaxes"}
_AUGMENTED = ("__iadd__", "__isub__", "__imul__", "__itruediv__", "__ipow__")
# These take only a dtype, a device or a size from their second tensor.
_BORROWING = {"to", "type_as", "expand_as", "view_as"}


class _Source(NamedTuple):
    """A parameter, or something computed from parameters alone."""

    parameters: tuple[Any, ...]
    transposed: bool
    tensor: Any  # kept, so that no other takes its id


class _Op(NamedTuple):
    """What is known of an op before it runs."""

    name: str
    taken: list[tuple[int, _Source]]  # with their positions among the arguments
    has_inputs: bool
    generator_states: list[Any]
    sequence: int


_next_sequence = private.find("autograd._get_sequence_nr", "layers' values", lambda: 0)


class _Event(NamedTuple):
    sequence: int  # autograd's, before it happened
    kind: str
    subject: Any
    fields: dict[str, Any]


def _op_name(function: Any) -> str:
    name: str = getattr(function, "__name__", "")
    if name == "__get__":
        name = getattr(function.__self__, "__name__", "")
    return name.strip("_")


def _is_in_place(function: Any) -> bool:
    name: str = getattr(function, "__name__", "")
    return name in _AUGMENTED or (name.endswith("_") and not name.endswith("__"))


def _is_computed(tensor: Any) -> bool:
    """PyTorch refuses to say for a view that was made under no_grad and then written to."""
    try:
        return tensor.grad_fn is not None
    except RuntimeError:
        return False


def _generator_states() -> list[Any]:
    states = [torch.default_generator.get_state()]
    return [*states, torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else states


def _first_sequence(roots: list[Any]) -> int:
    seen, waiting = set(), [root.grad_fn for root in roots]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    return min((node._sequence_nr() for node in seen if hasattr(node, "_sequence_nr")), default=0)


def _is_layer(module: Any) -> bool:
    """It has parameters of its own, or like an attention block, only layers that do."""
    names = [name for name, _ in module.named_parameters()]
    return bool(names) and all(name.count(".") <= 1 for name in names)


def _first_float(value: Any) -> Any:
    found = (t for _, t in tensors.within(value) if type(t) is torch.Tensor)
    return next((t for t in found if t.is_floating_point() and not t.is_nested), None)


class FirstPass(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """`start` is called with the tensors about to be used, and is true if it changed any."""

    def __init__(self, start: Callable[[list[Any]], bool]) -> None:
        super().__init__()
        self._start = start
        self._started: dict[int, Any] = {}
        self._sources: dict[int, _Source] = {}
        self._events: list[_Event] = []
        self._sequences: list[int] = []  # one for each module that is running
        self._bytes = 0
        self._is_watching = True
        self._hooks = [
            module_hooks.register_module_forward_pre_hook(
                partial(training.attempt, self._before_module)
            ),
            module_hooks.register_module_forward_hook(
                partial(training.attempt, self._after_module), always_call=True
            ),
        ]
        self.__enter__()

    def end(self, roots: list[Any]) -> None:
        """Call it at the first backward pass. Passes that the loss is not from are dropped."""
        if self._is_watching:
            self._is_watching = False
            self._sources.clear()
            for hook in self._hooks:
                hook.remove()
            first = _first_sequence(roots)
            self._events = [event for event in self._events if event.sequence >= first]

    def leave(self) -> None:
        """Under a mode of the script's own it stays, and passes every call on."""
        if torch.overrides._get_current_function_mode() is self:
            self.__exit__(None, None, None)

    def report(self, names: dict[int, str], snapshot: Snapshot) -> None:
        calls, used, latest = inspection.CallNames(), set(), ""
        for _, kind, subject, fields in self._events:
            if kind == "random":
                notes.random_op(after=latest, **fields)
            elif kind == "use":
                if id(subject) in names and id(subject) not in used:
                    used.add(id(subject))
                    notes.use(name=names[id(subject)], **fields)
            elif (layer := self._layer_name(subject, names)) and (call := calls.next(layer)):
                latest = call
                for name, side in ((inspection.input_name(call), "input"), (call, "output")):
                    if fields[side] is not None:
                        tensors.add(snapshot, name, recorder.ACTIVATION, fields[side])
        self._events = []

    @staticmethod
    def _layer_name(module: Any, names: dict[int, str]) -> str:
        own, parameter = next(iter(module.named_parameters()))
        full = names.get(id(parameter), "")
        return full[: -len(own)].rstrip(".") if full.endswith(own) else ""

    def _before_module(self, module: Any, _inputs: Any) -> None:
        if not self._sequences:
            parameters = list(module.parameters())
            with private.without_overrides():
                self._start(parameters)
            self._started.update((id(parameter), parameter) for parameter in parameters)
        self._sequences.append(_next_sequence())

    def _after_module(self, module: Any, inputs: Any, output: Any) -> None:
        sequence = self._sequences.pop() if self._sequences else 0
        with private.without_overrides():
            if not _is_layer(module) or not self._counts(next(module.parameters())):
                return
            if private.is_transforming():
                return
            values = {"input": self._copy(inputs), "output": self._copy(output)}
        self._events.append(_Event(sequence, "layer", module, values))

    def _copy(self, value: Any) -> Any:
        tensor = _first_float(value)
        if tensor is None or self._bytes > inspection.MOST_ACTIVATION_BYTES:
            return None
        self._bytes += tensor.numel() * tensor.element_size()
        return tensor.detach().to("cpu", copy=True)

    @staticmethod
    def _counts(parameter: Any) -> bool:
        """An evaluation before the training is not the first pass."""
        return bool(torch.is_grad_enabled() or not parameter.requires_grad)

    def _source_of(self, tensor: Any) -> _Source | None:
        is_bare = tensor.requires_grad and not _is_computed(tensor)
        if isinstance(tensor, torch.nn.Parameter) or is_bare:
            return _Source((tensor,), False, tensor)
        return self._sources.get(id(tensor))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        op = training.attempt(self._before_op, func, args, kwargs) if self._is_watching else None
        result = func(*args, **kwargs)
        if op is None or not self._is_watching:
            return result
        if training.attempt(self._starts_bare_tensors, op, result):
            result = func(*args, **kwargs)
        training.attempt(self._after_op, op, result)
        return result

    def _before_op(self, func: Any, args: Any, kwargs: dict[str, Any]) -> _Op:
        op = _op_name(func)
        taken, inputs = [], []
        arguments = args[:1] if op in _BORROWING else (*args, *kwargs.values())
        for position, argument in enumerate(arguments):
            for _, tensor in tensors.within(argument, depth=1):
                if (source := self._source_of(tensor)) is not None:
                    taken.append((position, source))
                elif tensor.dim() > 0 or tensor.requires_grad:
                    inputs.append(tensor)
        in_model = bool(self._sequences) or any(tensor.requires_grad for tensor in inputs)
        states = _generator_states() if in_model and torch.is_grad_enabled() else []
        sequence = _next_sequence()
        if _is_in_place(func) and torch.is_grad_enabled():  # It must not run a second time.
            self._start_new(
                [(at, source) for at, source in taken if at and source.tensor.requires_grad]
            )
        return _Op(op, taken, bool(inputs), states, sequence)

    def _after_op(self, op: _Op, result: Any) -> None:
        name, taken, has_inputs, states, sequence = op
        if states and not all(map(torch.equal, states, _generator_states())):
            self._events.append(_Event(sequence, "random", None, {"op": name}))
        if taken and has_inputs:
            for position, source in taken:
                fields = {"op": name, "position": position, "transposed": source.transposed}
                counted = filter(self._counts, source.parameters)
                self._events += [_Event(sequence, "use", each, fields) for each in counted]
        elif taken:
            parameters = tuple(each for _, source in taken for each in source.parameters)
            transposed = taken[0][1].transposed != (name in _TRANSPOSING)
            for _, tensor in tensors.within(result, depth=1):
                if _is_computed(tensor):
                    self._sources[id(tensor)] = _Source(parameters, transposed, tensor)

    def _starts_bare_tensors(self, op: _Op, result: Any) -> bool:
        """Only an op's result shows that it is part of a pass, and not of an initialisation."""
        results = tensors.within(result, depth=1) if op.taken else []
        return any(_is_computed(tensor) for _, tensor in results) and self._start_new(op.taken)

    def _start_new(self, taken: list[tuple[int, _Source]]) -> bool:
        new = {id(p): p for _, s in taken for p in s.parameters if id(p) not in self._started}
        self._started.update(new)
        return bool(new) and self._start(list(new.values()))
