"""Finds, in the text of the user's modules, orders that Python does not promise."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Literal

from traindiff.core import notes, sites

Order = Literal["set", "objects", "hash", "id", "listing"]

_MOST_FILES = 200
_LISTINGS = {"listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk"}
_ITERATING = {"list", "tuple", "enumerate", "iter", "zip", "map", "join", "array", "sum", "extend"}
_OBJECTS = {"parameters", "modules", "buffers", "children"}


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))


def _is_set(node: ast.AST, set_names: set[str]) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_set(node.left, set_names) or _is_set(node.right, set_names)
    if isinstance(node, ast.Name):
        return node.id in set_names
    is_constructor = isinstance(getattr(node, "func", None), ast.Name)
    return isinstance(node, (ast.Set, ast.SetComp)) or (
        is_constructor and _called(node) in ("set", "frozenset")
    )


def _iterated(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.For):
        return [node.iter]
    if isinstance(node, (ast.ListComp, ast.DictComp, ast.GeneratorExp)):
        return [generator.iter for generator in node.generators]
    return node.args if isinstance(node, ast.Call) and _called(node) in _ITERATING else []


def findings(tree: ast.AST) -> Iterator[tuple[int, Order]]:
    """Lines, each with the order that it relies on."""
    nodes = list(ast.walk(tree))
    set_names = {
        target.id
        for node in nodes
        if isinstance(node, ast.Assign) and _is_set(node.value, set())
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    sorted_away = {
        id(inner) for node in nodes if _called(node) == "sorted" for inner in ast.walk(node)
    }
    for node in nodes:
        if id(node) in sorted_away:
            continue
        for source in _iterated(node):
            if _is_set(source, set_names):
                of_objects = any(_called(inner) in _OBJECTS for inner in ast.walk(source))
                yield source.lineno, "objects" if of_objects else "set"
        if isinstance(node, ast.Call) and _called(node) in _LISTINGS:
            yield node.lineno, "listing"
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "hash":
            yield node.lineno, "hash"
        elif isinstance(node, ast.Name) and node.id == "id" and isinstance(node.ctx, ast.Load):
            yield node.lineno, "id"


def note_all() -> None:
    for path in sites.all_user_files()[:_MOST_FILES]:
        try:
            tree = ast.parse("".join(sites.source_of(path)))
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue
        for line, what in sorted(set(findings(tree))):
            notes.unordered(what=what, at=(path, line))
