"""Notes the ops of a traced step as a graph, with their lines and the moments of their results.

Moments add up over micro-batches and ranks, and do not depend on the layout. So they show which of
one side's results the other side has too, however each divides its work.
"""

from __future__ import annotations

import dis
import re
import sys
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Literal

import torch
from torch.utils.weak import WeakIdKeyDictionary

from traindiff.core import inspection, libraries, notes, sites
from traindiff.frameworks.pytorch import tensors
from traindiff.frameworks.pytorch.inspecting import calls, grafts

Role = Literal["forward", "value", "loss", "gradients"]

_AUGMENTED = ("__iadd__", "__isub__", "__imul__", "__itruediv__", "__ipow__")
_OVERWRITING = ("__setitem__", "__set__", "all_reduce", "all_gather", "reduce", "broadcast")
# Their integers are sizes, which differ with the size of a micro-batch.
_SIZED = re.compile(
    "arange|chunk|empty|expand|full|[gs]etitem|narrow|ones|rand(int|n)?|repeat|reshape|split"
    "|unflatten|view|zeros"
)
_SHARDING = ("torch.distributed", "deepspeed")
_ZERO = "deepspeed.runtime.zero"
_LARGEST_MEASURED = 1 << 23  # elements
_MOST_RUNS = 100_000


def op_name(function: Any) -> str:
    name: str = getattr(function, "__name__", "")
    if name in ("__get__", "__set__"):
        name = getattr(function.__self__, "__name__", "")
    return name.strip("_")


def is_in_place(function: Any) -> bool:
    name: str = getattr(function, "__name__", "")
    return name in _AUGMENTED or (name.endswith("_") and not name.endswith("__"))


def is_called_by_sharding() -> bool:
    """Whether a library is only moving parameters about."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not sites.is_user_file(frame.f_code.co_filename):
        module = sites.module_of(frame)
        if module.startswith(_ZERO):  # Its hooks are autograd functions, with a `forward`.
            return not module.endswith(".linear")
        if frame.f_code.co_name in ("forward", "_call_impl"):
            return False
        if module.startswith(_SHARDING):
            return True
        frame = frame.f_back
    return False


def _overwrites(function: Any) -> bool:
    return is_in_place(function) or getattr(function, "__name__", "").startswith(_OVERWRITING)


def _memory(tensor: Any) -> int:
    plain = grafts.local(tensor)
    return 0 if plain is None else int(plain.untyped_storage().data_ptr())


def _caller() -> tuple[str, tuple[Any, int]]:
    """The line of a library that the op is called from, if any; and the very instruction."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        path, module = frame.f_code.co_filename, sites.module_of(frame)
        if sites.is_user_file(path):
            return "", (frame.f_code, frame.f_lasti)
        is_plumbing = libraries.is_agent(path) or libraries.is_standard_library(path)
        if not is_plumbing and module.partition(".")[0] not in ("torch", "deepspeed"):
            return f"{module}:{frame.f_lineno}", (frame.f_code, frame.f_lasti)
        frame = frame.f_back
    return "", (None, 0)


@dataclass
class _Node:
    id: int
    role: Role
    name: str
    module: str | None
    stack: list[str]
    depth: int = 0
    library: str = ""
    arguments: list[str] = field(default_factory=list)
    checkpoint: list[str] = field(default_factory=list)
    inputs: set[int] = field(default_factory=set)
    dtype: str = ""
    moments: Any = None


class Ops:
    def __init__(self, running: calls.Calls) -> None:
        self._calls = running
        self._nodes: dict[Any, _Node] = {}
        self._makers = WeakIdKeyDictionary()
        self._writers: dict[int, int] = {}  # the node that last wrote to some memory
        self._editors: dict[int, int] = {}  # and that last did so in place
        self._runs = 0
        self._gradients: set[int] = set()  # their memory, once there are any
        self._weights: set[int] = set()

    def watch(self, gradients: list[Any], weights: list[Any]) -> None:
        """From the end of a backward pass, for what the script does to them by hand."""
        self._weights = set(map(_memory, weights)) - {0}
        self._gradients = set(map(_memory, gradients)) - {0}

    def _node(self, role: Role, name: str, place: Any = None, library: str = "") -> _Node:
        stack, module = sites.user_stack(), self._calls.module_name
        key = (role, name) if role == "value" else (role, name, module, place, *stack)
        if key not in self._nodes:
            depth = len(stack) - self._calls.outer_lines if self._calls.running else 0
            node = _Node(len(self._nodes), role, name, module, stack, depth, library)
            if (frame := calls.checkpointing_frame()) is not None:
                node.checkpoint = sites.user_stack(frame)
            self._nodes[key] = node
        return self._nodes[key]

    def _maker(self, tensor: Any) -> int | None:
        maker: int | None = self._makers.get(tensor)
        function = tensors.grad_fn(tensor)
        if isinstance(tensor, torch.nn.Parameter):
            return self._editors.get(_memory(tensor))
        if maker is None and function is not None:
            maker = self._writers.get(_memory(tensor))
        backward = getattr(getattr(function, "_forward_cls", None), "backward", None)
        code = getattr(backward, "__code__", None)
        if code is None or not sites.is_user_file(code.co_filename):
            return maker
        # A function with a backward pass of the user's own stands at the last line of that.
        node = self._node("forward", "backward", code)
        last = max(line for _, line in dis.findlinestarts(code) if line)
        node.stack, node.depth = [sites.line_text(code.co_filename, last)], 1
        node.inputs |= set() if maker is None else {maker}
        return node.id

    def _link(self, node: _Node, inputs: list[Any], outputs: list[Any]) -> None:
        makers = (self._maker(tensor) for tensor in inputs)
        node.inputs.update(maker for maker in makers if maker not in (None, node.id))
        for tensor in outputs:
            self._makers[tensor] = self._writers[_memory(tensor)] = node.id

    def on_op(self, function: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        overwrites = _overwrites(function) and bool(args)
        outputs = [t for _, t in tensors.within(args[0] if overwrites else result, depth=2)]
        self._runs += 1
        if not outputs or self._runs > _MOST_RUNS:
            return
        is_moving = is_called_by_sharding()
        name = op_name(function)
        edits = overwrites and bool(self._gradients) and not self._calls.running
        edits = edits and (name == "grad" or not self._gradients.isdisjoint(map(_memory, outputs)))
        library, place = _caller()
        name = "move" if is_moving and not edits else name
        node = self._node("gradients" if edits else "forward", name, place, library)
        if not node.dtype:
            changes = overwrites and "grad" not in name  # as setting .grad does not
            if changes and not self._calls.running and _memory(outputs[0]) in self._weights:
                notes.landmark(what="update", settings=[], stack=node.stack)
            node.dtype = str(outputs[0].dtype).rpartition(".")[2]
            named = {f"argument {i}": each for i, each in enumerate(args)} | kwargs
            if _SIZED.fullmatch(name):
                named = {key: each for key, each in named.items() if isinstance(each, float)}
            node.arguments = inspection.plain_settings(named)
        self._link(node, [t for _, t in tensors.within((args, kwargs), depth=3)], outputs)
        if overwrites and not edits and not is_moving:
            self._editors.update((_memory(each), node.id) for each in outputs)
        if not (edits or is_moving or "empty" in name):
            self._measure(node, outputs)

    @staticmethod
    def _measure(node: _Node, outputs: list[Any]) -> None:
        for plain in map(grafts.local, outputs):
            is_weight = isinstance(plain, torch.nn.Parameter) or isinstance(
                getattr(plain, "_base", None), torch.nn.Parameter
            )
            if plain is None or is_weight or plain.is_complex():
                continue
            if plain.numel() > _LARGEST_MEASURED or plain.device.type not in ("cpu", "cuda"):
                continue
            wide = plain.detach().double().nan_to_num(0, 0, 0).flatten()
            sums = torch.stack([wide.sum(), wide.abs().sum(), wide.dot(wide)]).tolist()
            moments = [plain.numel(), *sums]
            node.moments = [a + b for a, b in zip(node.moments or [0] * 4, moments)]

    def on_value(self, name: str, tensor: Any) -> None:
        self._link(self._node("value", name), [tensor], [tensor])

    def on_losses(self, roots: list[Any]) -> None:
        self._link(self._node("loss", ""), roots, [])

    def note(self) -> None:
        for node in self._nodes.values():
            notes.op(
                step=inspection.step(),
                rank=inspection.rank(),
                id=node.id,
                role=node.role,
                name=node.name,
                module=node.module,
                inputs=[str(each) for each in sorted(node.inputs)],
                arguments=node.arguments,
                stack=node.stack,
                depth=node.depth,
                library=node.library,
                checkpoint=node.checkpoint,
                dtype=node.dtype,
                moments=[repr(float(each)) for each in node.moments or ()],
            )
        self.__init__(self._calls)  # type: ignore[misc]
