"""A dispatch mode under which compiled code stays compiled."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from traindiff.core import patching


class Watching(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not hasattr(op, "_schema"):  # such as flex_attention, which takes functions
            return op(*args, **(kwargs or {}))
        return self.run(op, args, kwargs or {})

    def start(self) -> None:
        self.__enter__()
        if hasattr(TorchDispatchMode, "ignore_compile_internals"):
            return
        modes = [self]

        def stop(*_: Any, **__: Any) -> None:
            if modes:
                modes.pop().__exit__(None, None, None)

        # An older PyTorch would run the model eagerly, which is another program.
        patching.before(torch, "compile", stop)
