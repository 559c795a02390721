"""Finds PyTorch ops that give another output for the same inputs, by running each several times."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from traindiff.core import notes, settings, sites, training
from traindiff.core.request_types import Ops
from traindiff.frameworks.pytorch import tensors

_REPEATS = 12
# On a busy machine threads seldom overlap, so ops that scatter are given longer, and more threads.
_SCATTERING = ("index", "scatter", "put", "embedding", "bincount", "pool", "sampl", "sparse")
_SCATTER_NS = 10**9
_CROWD = 8
_MOST_VISITS = 3  # of one op at one line in one step
_SMALLEST_PARALLEL = 1024  # elements; the CPU runs anything smaller on one thread
_UNREPEATABLE = ("empty", "resize", "set_", "record_stream", "_local_scalar", "_amp_", "_fused_")


@contextlib.contextmanager
def _crowded(threads: int) -> Iterator[None]:
    """Through OpenMP alone: torch.set_num_threads would change MKL's settings for good."""
    set_threads = getattr(ctypes.CDLL(None), "omp_set_num_threads", lambda _: None)
    set_threads(max(threads, _CROWD) if threads > 1 else threads)
    try:
        yield
    finally:
        set_threads(threads)


def install(request: Ops) -> None:
    # Looked up here, where a PyTorch without them costs only the tracing.
    current_node = torch._C._current_autograd_node
    next_sequence = torch.autograd._get_sequence_nr
    forward_lines: dict[int, sites.Line | None] = {}
    tried: dict[tuple[str, Any, int], int] = {}

    def may_vary(op: Any, inputs: list[Any]) -> bool:
        if op.namespace != "aten" or op.is_view or torch.Tag.nondeterministic_seeded in op.tags:
            return False
        if any(word in op.__name__ for word in _UNREPEATABLE):
            return False
        real = [t for t in inputs if isinstance(t, torch.Tensor)]
        plain = all(type(t) in tensors.PLAIN_TYPES and not t.is_meta for t in real)
        return plain and any(not t.is_cpu or t.numel() >= _SMALLEST_PARALLEL for t in real)

    def outcome(op: Any, arguments: Any) -> list[int]:
        """On copies, since even an op that declares no mutation can update running statistics."""
        args, kwargs = tree_map_only(torch.Tensor, torch.clone, arguments)
        result = op(*args, **kwargs)
        written = tree_leaves((result, args, kwargs) if op._schema.is_mutable else result)
        # Opaque workspaces of bytes have gaps that are never written.
        floats = [t for t in written if isinstance(t, torch.Tensor) and t.dtype != torch.uint8]
        return [tensors.fingerprint(tensor) for tensor in floats]

    def differs(op: Any, arguments: Any, patience_ns: int) -> bool:
        first = outcome(op, arguments)
        deadline = settings.real_time_ns() + patience_ns
        repeats = 0
        while repeats < _REPEATS or settings.real_time_ns() < deadline:
            if outcome(op, arguments) != first:
                return True
            repeats += 1
        return False

    def varies(op: Any, arguments: Any) -> bool:
        try:
            with tensors.unobserved():
                found = differs(op, arguments, 0)
                if found or not any(word in op.__name__ for word in _SCATTERING):
                    return found
                with _crowded(torch.get_num_threads()):
                    return differs(op, arguments, _SCATTER_NS)
        except RuntimeError:
            return False  # Not every op can be called on copies.

    class Repeating(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = kwargs or {}
            node = current_node()
            if node is None:
                line = sites.user_line()
                forward_lines.setdefault(next_sequence() - 1, line)
            else:
                line = forward_lines.get(node._sequence_nr())
            name = op._schema.name
            # What comes before the first step may show only much later.
            in_window = training.state.steps in (0, request.step - 1)
            place = (name, line, training.state.steps)
            eligible = in_window and may_vary(op, tree_leaves((args, kwargs)))
            if eligible:
                tried[place] = tried.get(place, 0) + 1
            if eligible and tried[place] <= _MOST_VISITS and varies(op, (args, kwargs)):
                notes.varying_op(
                    op=name,
                    backward=node is not None,
                    trains=node is not None or torch.is_grad_enabled(),
                    step=training.state.steps + 1,
                    at=line,
                )
            return op(*args, **kwargs)

    Repeating().__enter__()
