"""Flax NNX keeps its state in objects, which name it better than the arguments of a call do."""

from __future__ import annotations

import sys
from typing import Any

from traindiff.core import recorder, variables
from traindiff.core.naming import Names
from traindiff.frameworks.jax import trees
from traindiff.frameworks.jax.trees import Item


def _kind_of(nnx: Any, variable: Any) -> int:
    if isinstance(variable, nnx.RngState):
        return recorder.GENERATOR
    if type(variable).__name__ in ("OptState", "OptArray", "OptVariable"):
        return recorder.OPTIMIZER
    return recorder.PARAMETER if isinstance(variable, nnx.Param) else recorder.BUFFER


def array_of(variable: Any) -> Any:
    value = (
        variable.get_raw_value() if hasattr(type(variable), "get_raw_value") else variable.raw_value
    )
    return value[...] if type(value).__name__ in ("Ref", "MutableArray") else value


class Objects:
    """The NNX models and optimizers among the script's variables."""

    def __init__(self, scope: variables.Scope, inputs: set[int]) -> None:
        self._variables: list[tuple[str, int, Any, bool]] = []
        nnx = sys.modules.get("flax.nnx")
        if nnx is None:
            return
        graphs = []
        for holder, value in scope.walk(outermost_first=True):
            if issubclass(type(value), (nnx.Module, nnx.Optimizer)):
                found = [(p, v) for p, v in nnx.iter_graph(value) if isinstance(v, nnx.Variable)]
                is_optimizer = isinstance(value, nnx.Optimizer)
                used = is_optimizer or any(id(array_of(v)) in inputs for _, v in found)
                graphs.append((not used, is_optimizer, holder.name, found))
        seen: set[int] = set()
        names = Names()
        for bystander, _, holder_name, found in sorted(graphs, key=lambda graph: graph[:2]):
            prefix = [holder_name] if seen else []
            for path, variable in found:
                if id(variable) not in seen:
                    seen.add(id(variable))
                    name = names.unique(".".join(map(str, [*prefix, *path])))
                    self._variables.append((name, _kind_of(nnx, variable), variable, bystander))

    def items(self) -> list[Item]:
        return [
            Item(leaf.name, kind, leaf.array, bystander)
            for name, kind, variable, bystander in self._variables
            for leaf in trees.leaves(name, array_of(variable))
            if not trees.is_traced(leaf.array)
        ]

    def are_among(self, inputs: set[int]) -> bool:
        """False where the script has split its model and trains the state alone."""
        return any(
            item.kind == recorder.PARAMETER and id(item.array) in inputs for item in self.items()
        )
