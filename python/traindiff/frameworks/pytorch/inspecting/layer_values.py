"""Keeps what each layer takes and gives in a traced step, and the gradients of those values."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from traindiff.core import given, inspection, notes, recorder, training
from traindiff.core.naming import Names
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import private, tensors
from traindiff.frameworks.pytorch.inspecting import grafts
from traindiff.frameworks.pytorch.inspecting.calls import Calls


@dataclass
class Value:
    layer: str
    is_input: bool
    micro_batch: int
    sequence: int  # autograd's, when the call began
    key: str
    copy: Any
    own: Any = None  # where `copy` is what the launcher has put in
    gradient: Any = None
    awaits_gradient: bool = False


def _first_tensor(value: Any, or_integers: bool) -> Any:
    """A scalar is a loss that the module returns beside its output."""
    found = [t for _, t in tensors.within(value) if t.dim() > 0 and not t.is_nested]
    floats = [t for t in found if t.is_floating_point()]
    return next(iter(found[:1] if or_integers and not floats else floats), None)


def _copy(tensor: Any) -> Any:
    return grafts.local(tensor).detach().to("cpu", copy=True, memory_format=torch.contiguous_format)


class LayerValues:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self.values: list[Value] = []
        self.is_in_scripts_pass = False
        self.recomputes_otherwise = False
        self._counts: Counter[tuple[str, bool, int]] = Counter()
        self._bytes = 0
        self._latest: tuple[Any, int, Any] = (None, 0, None)  # a tensor, its version, its copy

    def tap(self, layer: str, is_input: bool, value: Any) -> Any:
        """Returns the tensor that stands for `value`, if it was kept."""
        tensor = _first_tensor(value, or_integers=is_input)
        if tensor is None or grafts.local(tensor) is None:
            return None
        place = (layer, is_input, self._calls.micro_batch)
        self._counts[place] += 1
        if self._counts[place] > inspection.MOST_CALLS:
            return None
        if self._bytes > inspection.MOST_ACTIVATION_BYTES:
            return None
        key = f"layer {layer} {int(is_input)} {self._calls.micro_batch} {self._counts[place]}"
        kept = Value(*place, private.next_sequence(), key, self._kept_copy(tensor))
        if grafts.put(tensor, key):
            self._latest = (None, 0, None)
            kept.own, kept.copy = kept.copy, self._kept_copy(tensor)
        self.values.append(kept)
        self._await_gradient(kept, tensor)
        return tensor

    def tap_again(self, layer: str, is_input: bool, value: Any) -> None:
        """For a call that checkpointing repeats in the backward pass."""
        tensor = _first_tensor(value, or_integers=is_input)
        place = (layer, is_input, self._calls.micro_batch)
        earlier = [v for v in self.values if (v.layer, v.is_input, v.micro_batch) == place]
        if tensor is None or grafts.local(tensor) is None or not earlier:
            return
        now = tensors.fingerprint(_copy(tensor))
        kept = next(
            (
                each
                for each in earlier
                for copy in (each.copy, each.own)
                if copy is not None and tensors.fingerprint(copy) == now
            ),
            None,
        )
        if kept is None:
            self.recomputes_otherwise |= self._counts[place] <= inspection.MOST_CALLS
            kept = earlier[-1]
        grafts.put(tensor, kept.key)
        if not kept.awaits_gradient:  # With reentrant checkpointing, only this call has a graph.
            self._await_gradient(kept, tensor)

    def _kept_copy(self, tensor: Any) -> Any:
        """One layer's output is often the next one's input."""
        version = -1 if tensor.is_inference() else tensor._version
        if self._latest[0] is not tensor or self._latest[1] != version:
            self._latest = (tensor, version, _copy(tensor))
            self._bytes += self._latest[2].numel() * self._latest[2].element_size()
        return self._latest[2]

    def _await_gradient(self, kept: Value, tensor: Any) -> None:
        is_lasting = isinstance(tensor, torch.nn.Parameter)
        if tensor.requires_grad and not is_lasting:
            kept.awaits_gradient = True
            tensor.register_hook(partial(training.attempt, self._on_gradient, kept))

    def _on_gradient(self, kept: Value, gradient: Any) -> Any:
        if not self.is_in_scripts_pass or gradient is None or grafts.local(gradient) is None:
            return None
        key, other = inspection.gradient_name(kept.key), None
        with private.without_overrides(), torch.no_grad():
            if given.has(key):  # Of several passes through one graph, the first takes it all.
                other = (
                    torch.zeros_like(gradient) if kept.gradient is not None else gradient.clone()
                )
                if kept.gradient is None:
                    grafts.put(other, key)
            copy = _copy(gradient if other is None else other)
            kept.gradient = copy if kept.gradient is None else kept.gradient + copy
        return other

    def drop_before(self, sequence: int) -> None:
        self.values = [each for each in self.values if each.sequence >= sequence]

    def move_to(self, snapshot: Snapshot) -> None:
        inputs, outputs = Names(), Names()
        for kept in self.values:
            name = outputs.unique(kept.layer) if not kept.is_input else inputs.unique(kept.layer)
            name = inspection.input_name(name) if kept.is_input else name
            notes.layer_value(
                step=inspection.step(),
                rank=inspection.rank(),
                member=inspection.rank(),
                micro_batch=kept.micro_batch,
                layer=kept.layer,
                name=name,
                key=kept.key,
            )
            for stored, tensor in (
                (name, kept.copy),
                (inspection.own_name(name), kept.own),
                (inspection.gradient_name(name), kept.gradient),
            ):
                if tensor is not None:
                    tensors.add(snapshot, stored, recorder.ACTIVATION, tensor)
        if self.recomputes_otherwise:
            notes.recomputed(inspection.step())
        inspection.end_traced_step(self._bytes)
        self.__init__(self._calls)  # type: ignore[misc]
