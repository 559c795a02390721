"""What the agent needs of PyTorch's private names. A missing one costs a feature and a warning."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

import torch

from traindiff.core import problems


def find(paths: str, feature: str, stand_in: Any) -> Any:
    """`paths` are its names below `torch`, the newest first."""
    for path in paths.split():
        with contextlib.suppress(AttributeError):
            return operator.attrgetter(path)(torch)
    problems.warn(
        f"this PyTorch has no torch.{paths.split()[0]}, so {feature} may not be recorded properly"
    )
    return stand_in


def _guard(path: str, feature: str) -> Any:
    """A context manager. In PyTorch 2.0, a guard acts for as long as it lives."""
    guard = find(path, feature, contextlib.nullcontext)
    if hasattr(guard, "__enter__"):
        return guard

    @contextlib.contextmanager
    def held() -> Iterator[None]:
        alive = guard()
        try:
            yield
        finally:
            del alive

    return held


def _never(*_: Any) -> bool:
    return False


_FUNC = "training with torch.func"
_COMPILE = "training with torch.compile"
_SUBCLASSES = "subclasses of Tensor"

set_grad_enabled = getattr(torch._C, "_set_grad_enabled", torch.set_grad_enabled)
is_transforming = find("_C._are_functorch_transforms_active", _FUNC, _never)
is_wrapped = find("_C._functorch.is_functorch_wrapped_tensor", _FUNC, _never)
unwrap = find("_C._functorch.get_unwrapped", _FUNC, None)
without_transforms = _guard("_C._DisableFuncTorch", _FUNC)
is_compiling = find("compiler.is_compiling _utils.is_compiling", _COMPILE, _never)
is_functional = find("_is_functional_tensor", _COMPILE, _never)
fake_type = find("_subclasses.FakeTensor", _COMPILE, ())
is_tracing = find("_C._is_tracing", "training with torch.jit.trace", _never)
next_sequence = find("autograd._get_sequence_nr", "layers' values", lambda: 0)
graph_task_id = find("_C._current_graph_task_id", "nested backward passes", lambda: -1)
without_dispatch = _guard("_C._DisableTorchDispatch", _SUBCLASSES)
without_subclasses = _guard("_C.DisableTorchFunctionSubclass", _SUBCLASSES)
without_overrides = _guard("_C.DisableTorchFunction", _SUBCLASSES)
