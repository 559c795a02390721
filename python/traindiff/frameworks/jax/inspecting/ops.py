"""Notes the primitives of a differentiated function as a graph, with their lines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from traindiff.core import inspection, notes, sites

Role = Literal["forward", "value", "loss"]

# These say how an op is compiled or how large its result is, and not what it computes.
_NO_SETTINGS = frozenset(
    [
        "name",
        "inline",
        "keep_unused",
        "donated_invars",
        "shape",
        "new_sizes",
        "sizes",
        "slice_sizes",
        "limit_indices",
        "start_indices",
        "symbolic_zeros",
        "weak_type",
        "in_layouts",
        "out_layouts",
        "compiler_options_kvs",
    ]
)


@dataclass
class _Node:
    id: int
    role: Role
    name: Any  # an op's name; for a value, whatever `note` is to name
    module: int | None
    stack: list[str]
    depth: int
    arguments: list[str] = field(default_factory=list)
    inputs: set[int] = field(default_factory=set)
    dtype: str = ""


class Ops:
    def __init__(self) -> None:
        self.module: int | None = None  # the innermost that is running
        self.outer_lines = 0  # of the user's, around the outermost module
        self._nodes: dict[Any, _Node] = {}
        self._makers: dict[int, tuple[Any, int]] = {}  # with the value, which keeps its id

    def add(self, role: Role, name: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> _Node:
        stack = sites.user_stack()
        depth = 0 if self.module is None else len(stack) - self.outer_lines
        new = _Node(len(self._nodes), role, name, self.module, stack, depth)
        node = self._nodes.setdefault((role, name, self.module, *stack), new)
        node.inputs.update(self._makers[id(x)][1] for x in inputs if id(x) in self._makers)
        self._makers.update((id(value), (value, node.id)) for value in outputs)
        return node

    def follow(self, primitive: Any, params: Any, args: Sequence[Any], result: Any) -> None:
        outputs = list(result) if primitive.multiple_results else [result]
        name = params["name"] if isinstance(params.get("name"), str) else primitive.name
        node = self.add("forward", name.strip("_"), args, outputs)
        numbers = {f"argument {i}": each for i, each in enumerate(args)}
        known = {key: each for key, each in params.items() if key not in _NO_SETTINGS}
        node.arguments = node.arguments or inspection.plain_settings(numbers | known)
        node.dtype = str(outputs[0].dtype)

    def end(self) -> None:
        self._makers = {}

    def note(self, module_name: Callable[[int], str], value_name: Callable[[Any], str]) -> None:
        for node in self._nodes.values():
            name = value_name(node.name) if node.role == "value" else node.name
            notes.op(
                step=inspection.step(),
                rank=inspection.rank(),
                id=node.id,
                role=node.role,
                name=name,
                module=None if node.module is None else module_name(node.module),
                inputs=[str(each) for each in sorted(node.inputs - {node.id})],
                arguments=node.arguments,
                stack=node.stack,
                depth=node.depth,
                library="",
                checkpoint=[],
                dtype=node.dtype,
                moments=[],
            )
