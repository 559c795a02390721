"""Watches PyTorch's first forward pass, for how each parameter is used and who draws numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from traindiff.core import notes, training
from traindiff.frameworks.pytorch import private, tensors
from traindiff.frameworks.pytorch.inspecting import ops
from traindiff.frameworks.pytorch.inspecting.calls import Calls

_TRANSPOSING = {"t", "T", "mT", "transpose", "swapaxes"}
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


class _Event(NamedTuple):
    sequence: int  # autograd's, before it happened
    kind: str
    subject: Any
    fields: dict[str, Any]


def _is_computed(tensor: Any) -> bool:
    return tensors.grad_fn(tensor) is not None


def generator_states() -> list[Any]:
    states = [torch.default_generator.get_state()]
    return [*states, torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else states


class FirstPass:
    """`start` is called with the tensors about to be used, and is true if it changed any."""

    def __init__(self, start: Callable[[list[Any]], bool], calls: Calls) -> None:
        self._start = start
        self._calls = calls
        self._started: dict[int, Any] = {}
        self._sources: dict[int, _Source] = {}
        self._events: list[_Event] = []
        self.is_watching = True

    def end(self, first_sequence: int) -> None:
        """Call it at the first backward pass. Passes that the loss is not from are dropped."""
        if self.is_watching:
            self.is_watching = False
            self._sources.clear()
            self._events = [event for event in self._events if event.sequence >= first_sequence]

    def report(self, names: dict[int, str]) -> None:
        used, latest = set(), ""
        for _, kind, subject, fields in self._events:
            if kind == "random":
                notes.random_op(after=latest, **fields)
            elif kind == "layer":
                latest = subject
            elif (name := names.get(id(subject), fields.get("name"))) and name not in used:
                used.add(name)
                notes.use(**{**fields, "name": name})
        self._events = []

    def before_model(self, parameters: list[Any]) -> None:
        self._start(parameters)
        self._started.update((id(parameter), parameter) for parameter in parameters)

    def note_if_drawn(self, op: str, states: list[Any]) -> None:
        if states and not all(map(torch.equal, states, generator_states())):
            self._events.append(_Event(private.next_sequence(), "random", None, {"op": op}))

    def after_layer(self, name: str) -> None:
        self._events.append(_Event(private.next_sequence(), "layer", name, {}))

    @staticmethod
    def _counts(parameter: Any) -> bool:
        """An evaluation before the training is not the first pass."""
        return bool(torch.is_grad_enabled() or not parameter.requires_grad)

    def _source_of(self, tensor: Any) -> _Source | None:
        is_bare = tensor.requires_grad and not _is_computed(tensor)
        if isinstance(tensor, torch.nn.Parameter) or is_bare:
            return _Source((tensor,), False, tensor)
        return self._sources.get(id(tensor))

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        op = training.attempt(self._before_op, func, args, kwargs)
        result = func(*args, **kwargs)
        if op is None or not self.is_watching:
            return result
        if training.attempt(self._starts_bare_tensors, op, result):
            result = func(*args, **kwargs)
        training.attempt(self._after_op, op, result)
        return result

    def _before_op(self, func: Any, args: Any, kwargs: dict[str, Any]) -> _Op:
        op = ops.op_name(func)
        taken, inputs = [], []
        arguments = args[:1] if op in _BORROWING else (*args, *kwargs.values())
        for position, argument in enumerate(arguments):
            for _, tensor in tensors.within(argument, depth=1):
                if (source := self._source_of(tensor)) is not None:
                    taken.append((position, source))
                elif tensor.dim() > 0 or tensor.requires_grad:
                    inputs.append(tensor)
        in_model = bool(self._calls.running) or any(tensor.requires_grad for tensor in inputs)
        is_training = torch.is_grad_enabled() or (self._calls.running and self._calls.is_training)
        states = generator_states() if in_model and is_training else []
        sequence = private.next_sequence()
        if ops.is_in_place(func) and torch.is_grad_enabled():  # It must not run a second time.
            self._start_new(
                [(at, source) for at, source in taken if at and source.tensor.requires_grad]
            )
        return _Op(op, taken, bool(inputs), states, sequence)

    def _name_in_module(self, parameter: Any) -> dict[str, str]:
        """FSDP computes with a gathered copy, which only its place in a module names."""
        call = self._calls.running[-1] if self._calls.running else None
        for name, each in call.module._parameters.items() if call and call.name else ():
            if each is parameter:
                return {"name": f"{call.name}.{name}"}  # type: ignore[union-attr]
        return {}

    def _after_op(self, op: _Op, result: Any) -> None:
        name, taken, has_inputs, states, sequence = op
        self.note_if_drawn(name, states)
        if taken and has_inputs:
            for position, source in taken:
                fields = {"op": name, "position": position, "transposed": source.transposed}
                self._events += [
                    _Event(sequence, "use", each, fields | self._name_in_module(each))
                    for each in filter(self._counts, source.parameters)
                ]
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
        if ops.is_called_by_sharding():
            return False
        new = {id(p): p for _, s in taken for p in s.parameters if id(p) not in self._started}
        self._started.update(new)
        return bool(new) and self._start(list(new.values()))
