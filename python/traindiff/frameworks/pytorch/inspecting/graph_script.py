"""Writes the smallest script that shows a compiler's fault at one op of a graph."""

from __future__ import annotations

import ast
import contextlib
import inspect
import os
import textwrap
from typing import Any

import torch

from traindiff.core import notes, settings, sites, training

_NEIGHBOURS = (0, 1, 4, 16, 1 << 30)  # ops on each side that the script may need
_LARGEST_INPUTS = 256 << 20

_SCRIPT = '''"""Runs a part of the model with and without torch.compile. The two should agree."""

import math
import operator
from math import inf, nan

import torch
from torch import device

{definitions}


class Graph(torch.nn.Module):
{forward}


def results(graph, saved):
    """The outputs, the inputs as they are left, and the gradients."""
    torch.manual_seed(0)
    leaves = [
        x.detach().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x for x in saved
    ]
    inputs = [x.clone() if torch.is_tensor(x) else x for x in leaves]
    outputs = torch.utils._pytree.tree_leaves([graph(*inputs), inputs])
    outputs = [x for x in outputs if torch.is_tensor(x)]
    if any(x.requires_grad for x in outputs):
        sum((x * torch.rand_like(x)).sum() for x in outputs if x.requires_grad).backward()
    return outputs, [x.grad for x in leaves if torch.is_tensor(x)]


def check(saved):
    compiled = torch.compile(Graph(), backend={backend!r})
    torch.testing.assert_close(results(compiled, saved), results(Graph(), saved))


if __name__ == "__main__":
    check(torch.load(__file__.removesuffix(".py") + ".pt"))
'''

is_trying = False


def ops_of(graph: Any) -> list[Any]:
    return [node for node in graph.graph.nodes if node.op.startswith("call_")]


def name_of(node: Any) -> str:
    target = node.target
    is_operator = type(target).__module__ == "torch._ops"
    name = str(target) if is_operator else getattr(target, "__name__", str(target))
    return name.removesuffix(".default")


def split(graph: Any, first: int, end: int) -> Any:
    """Its child submod_1 has the ops from `first` up to `end`; submod_0 and submod_2 the others."""
    from torch.fx.passes.split_module import split_module

    parts = {node: (i >= first) + (i >= end) for i, node in enumerate(ops_of(graph))}
    return split_module(
        graph, graph, lambda node: parts.get(node, 0), keep_original_order=True, tuple_return=True
    )


def _names_in(statement: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return {(each.asname or each.name).partition(".")[0] for each in statement.names}
    if isinstance(statement, ast.Assign):
        return {target.id for target in statement.targets if isinstance(target, ast.Name)}
    return {getattr(statement, "name", "")}


def _definition(function: Any) -> str:
    """The statements that define and register a custom op, and those that they need."""
    path = function.__code__.co_filename
    if not sites.is_user_file(path):
        return f"import {function.__module__}"
    statements = ast.parse(inspect.getsource(inspect.getmodule(function) or function)).body

    def registers(statement: ast.stmt) -> bool:
        heads = getattr(statement, "decorator_list", None)
        heads = [statement] if isinstance(statement, ast.Expr) else heads or []
        return any(function.__name__ in _names_in(head) for head in heads)

    chosen = [it for it in statements if function.__name__ in _defined_by(it) or registers(it)]
    for statement in chosen:
        needed = _names_in(statement) - {"torch", "_"}
        chosen += [it for it in statements if it not in chosen and _defined_by(it) & needed]
    return "\n\n".join(ast.unparse(it) for it in statements if it in chosen)


def _definitions(graph: Any) -> str:
    custom = getattr(getattr(torch._library, "custom_ops", None), "OPDEFS", {})
    names = {name_of(node).replace(".", "::", 1) for node in ops_of(graph)}
    return "\n\n".join(_definition(custom[name]._init_fn) for name in sorted(names & set(custom)))


def copies(values: Any) -> list[Any]:
    return [
        each.detach().clone().requires_grad_(each.requires_grad) if torch.is_tensor(each) else each
        for each in values
    ]


def _inputs_of_middle(parts: Any, inputs: Any) -> list[Any]:
    found: list[Any] = []
    parts.submod_1.register_forward_pre_hook(lambda _, args: found.extend(copies(args)))
    parts(*(each.clone() if torch.is_tensor(each) else each for each in copies(inputs)))
    return found


def _shows_fault(text: str, saved: list[Any]) -> bool:
    names: dict[str, Any] = {"__name__": "graph_script"}
    exec(text, names)  # What it runs is the graph that the script was about to run.
    try:
        names["check"](saved)
    except AssertionError as error:
        return "torch.testing" in sites.module_of(_innermost(error))
    return False


def _innermost(error: BaseException) -> Any:
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_next is not None:
        traceback = traceback.tb_next
    return None if traceback is None else traceback.tb_frame


def _try(graph: Any, first: int, end: int, backend: str, inputs: Any) -> bool:
    parts = split(graph, first, end)
    saved = _inputs_of_middle(parts, inputs)
    if sum(each.nbytes for each in saved if torch.is_tensor(each)) > _LARGEST_INPUTS:
        return False
    fields = {"forward": textwrap.indent(parts.submod_1.code.strip(), "    "), "backend": backend}
    if not _shows_fault(_SCRIPT.format(definitions="", **fields), saved):
        return False
    torch.save(saved, os.path.join(settings.RECORDING, "graph-inputs.pt"))
    notes.graph_script(_SCRIPT.format(definitions=_definitions(parts.submod_1), **fields))
    return True


def is_wanted() -> bool:
    return os.path.exists(os.path.join(settings.SCRATCH, "given", "wants-script"))


def write(graph: Any, op: int, backend: Any, inputs: Any) -> None:
    global is_trying
    is_trying = True
    with training.muted(), torch.random.fork_rng(devices=[]):
        for reach in _NEIGHBOURS:
            with contextlib.suppress(Exception):  # Not every part of a graph can stand alone.
                if _try(graph, max(op - reach, 0), op + reach + 1, backend, inputs):
                    break
    is_trying = False
