"""Runs an op or a graph in float64, whatever it is given."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch.utils._pytree import tree_map

from traindiff.core import imports, patching
from traindiff.frameworks.pytorch.inspecting.calls import is_in_backward
from traindiff.frameworks.pytorch.inspecting.ops import is_in_place, op_name

_NARROWING = {"float", "half", "bfloat16"}
_LEFT_ALONE = ("__get__", "__set__", "__setitem__", "backward", "register_hook", "data_ptr")


def _wide(value: Any) -> Any:
    if isinstance(value, torch.dtype) and value.is_floating_point:
        return torch.float64
    return (
        value.double() if isinstance(value, torch.Tensor) and value.is_floating_point() else value
    )


def widened(function: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Autocast leaves float64 as it is."""
    if getattr(function, "__name__", "") in _LEFT_ALONE or is_in_place(function):
        if op_name(function) == "setitem" and isinstance(args[-1], torch.Tensor):
            args = (*args[:-1], args[-1].to(args[0].dtype))
        return function, args, kwargs
    if op_name(function) in _NARROWING:
        function = torch.Tensor.double
    return (function, *tree_map(_wide, (args, kwargs)))


class _Widening(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        func, args, kwargs = widened(func, args, kwargs or {})
        return func(*args, **kwargs)


def _checkpoint(original: Any, function: Any = None, /, *args: Any, **kwargs: Any) -> Any:
    def run(*given: Any, **named: Any) -> Any:
        with _Widening() if is_in_backward() else contextlib.nullcontext():
            return function(*given, **named)

    return original(**kwargs) if function is None else original(run, *args, **kwargs)


def widen_recomputations() -> None:
    """The mode that widens the forward pass is off in the backward pass."""
    imports.when_imported(
        "torch.utils.checkpoint", lambda it: patching.around(it, "checkpoint", _checkpoint)
    )


def _is_float32(node: Any) -> bool:
    value = node.meta.get("example_value")
    return isinstance(value, torch.Tensor) and value.dtype == torch.float32


def widened_graph(module: Any) -> Any:
    """Dynamo's graph, with float64 for float32 between its inputs and its outputs.

    Narrower types stay, since no one has seen that the compiled code uses them.
    """
    graph, copies = torch.fx.Graph(), {}
    for node in module.graph.nodes:
        if node.op == "placeholder":
            copies[node] = graph.node_copy(node)
    for node in module.graph.nodes:
        if node.op == "output":
            graph.output(
                torch.fx.map_arg(
                    node.args[0],
                    lambda it: (
                        graph.call_method("float", (copies[it],)) if _is_float32(it) else copies[it]
                    ),
                )
            )
            continue
        copy = copies[node] if node in copies else graph.node_copy(node, copies.__getitem__)
        copy.args, copy.kwargs = torch.fx.node.map_aggregate(
            (copy.args, copy.kwargs), lambda it: torch.float64 if it is torch.float32 else it
        )
        if node.op == "call_method" and node.target == "float":
            copy.target = "double"
        elif _is_float32(node) and not any(map(_is_float32, node.all_input_nodes)):
            copy = graph.call_method("double", (copy,))
        copies[node] = copy
    return torch.fx.GraphModule(module, graph)
