"""Finds PyTorch ops that give another output for the same inputs, by running each several times."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from traindiff.core import imports, notes, patching, settings, sites, training
from traindiff.core.request_types import Ops
from traindiff.frameworks.pytorch import cuda, tensors
from traindiff.frameworks.pytorch.watching import Watching

_REPEATS = 12
# On a busy machine threads seldom overlap, so ops that scatter are given longer, and more threads.
_SCATTERING = ("index", "scatter", "put", "embedding", "bincount", "pool", "sampl", "sparse")
_SCATTER_NS = 10**9
_CROWD = 8
_MOST_VISITS = 3  # of one op at one line in one step
_SMALLEST_PARALLEL = 1024  # elements; the CPU runs anything smaller on one thread
_COMPILED = "a kernel of torch.compile"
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


def _may_vary(op: Any, inputs: list[Any]) -> bool:
    # The backward ops of attention have the tag too, but are given their seeds as arguments.
    draws = torch.Tag.nondeterministic_seeded in op.tags and "backward" not in op.__name__
    if op.namespace != "aten" or op.is_view or draws:
        return False
    return not any(word in op.__name__ for word in _UNREPEATABLE) and _can_be_copied(inputs)


def _can_be_copied(inputs: list[Any]) -> bool:
    real = [t for t in inputs if isinstance(t, torch.Tensor)]
    plain = all(type(t) in tensors.PLAIN_TYPES and not t.is_meta for t in real)
    return plain and any(not t.is_cpu or t.numel() >= _SMALLEST_PARALLEL for t in real)


def _outcome_of_op(op: Any, arguments: Any) -> list[int]:
    """On copies, since even an op that declares no mutation can update running statistics."""
    args, kwargs = tree_map_only(torch.Tensor, torch.clone, arguments)
    result = op(*args, **kwargs)
    written = tree_leaves((result, args, kwargs) if op._schema.is_mutable else result)
    # Opaque workspaces of bytes have gaps that are never written.
    return tensors.fingerprints(
        [t for t in written if isinstance(t, torch.Tensor) and t.dtype != torch.uint8]
    )


def _outcome_of_graph(run: Callable[[list[Any]], Any], inputs: list[Any]) -> list[int]:
    """Compiled code insists on its strides, and may draw. Seeds in its results can be unset."""
    copies = tree_map_only(torch.Tensor, torch._prims_common.clone_preserve_strides, list(inputs))
    devices = {t.get_device() for t in copies if isinstance(t, torch.Tensor) and t.is_cuda}
    with torch.random.fork_rng(devices=sorted(devices)):
        results = tree_leaves(run(copies))
    return tensors.fingerprints(
        [t for t in results if isinstance(t, torch.Tensor) and t.is_floating_point()]
    )


def _differs(outcome: Callable[[], list[int]], patience_ns: int) -> bool:
    first = outcome()
    deadline = settings.real_time_ns() + patience_ns
    repeats = 0
    while repeats < _REPEATS or settings.real_time_ns() < deadline:
        if outcome() != first:
            return True
        repeats += 1
    return False


def _varies(outcome: Callable[[], list[int]], may_scatter: bool) -> bool:
    try:
        with tensors.unobserved():
            found = _differs(outcome, 0)
            if found or not may_scatter:
                return found
            with _crowded(torch.get_num_threads()):
                return _differs(outcome, _SCATTER_NS)
    except (RuntimeError, AssertionError):
        return False  # Not every op can be called on copies.


class _Repeating(Watching):
    def __init__(self, step: int) -> None:
        super().__init__()
        self._step = step
        # Looked up here, where a PyTorch without them costs only the tracing.
        self._current_node = torch._C._current_autograd_node
        self._next_sequence = torch.autograd._get_sequence_nr
        self._forward_lines: dict[int, sites.Line | None] = {}
        self._tried: dict[tuple[str, Any, int], int] = {}
        self._found = 0

    def _line(self) -> sites.Line | None:
        """For an op of a backward pass, that of its forward op."""
        if (node := self._current_node()) is not None:
            return self._forward_lines.get(node._sequence_nr())
        line = sites.user_line()
        self._forward_lines.setdefault(self._next_sequence() - 1, line)
        return line

    def _is_in_window(self) -> bool:
        """What comes before the first step may show only much later."""
        return training.state.steps in (0, self._step - 1) and not cuda.is_capturing()

    def _try(self, name: str, line: sites.Line | None, varies: Callable[[], bool]) -> None:
        place = (name, line, training.state.steps)
        self._tried[place] = self._tried.get(place, 0) + 1
        if self._tried[place] <= _MOST_VISITS and varies():
            self._found += 1
            backward = self._current_node() is not None
            trains = backward or torch.is_grad_enabled() or name == _COMPILED
            notes.varying_op(
                op=name, backward=backward, trains=trains, step=training.state.steps + 1, at=line
            )

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        line = self._line()
        if self._is_in_window() and _may_vary(op, tree_leaves((args, kwargs))):
            may_scatter = any(word in op.__name__ for word in _SCATTERING)
            outcome = functools.partial(_outcome_of_op, op, (args, kwargs))
            self._try(op._schema.name, line, lambda: _varies(outcome, may_scatter))
        return op(*args, **kwargs)

    def run_graph(self, original: Any, graph: Any, inputs: list[Any]) -> Any:
        """Inductor's own kernels are no ops. They are blamed if no op that they call varies."""
        line, found = self._line(), self._found
        is_replayed = getattr(graph, "fx_kwargs", {}).get("cudagraphs")
        if is_replayed or not (self._is_in_window() and _can_be_copied(inputs)):
            return original(graph, inputs)
        outcome = functools.partial(_outcome_of_graph, functools.partial(original, graph), inputs)
        is_due = self._tried.get((_COMPILED, line, training.state.steps), 0) < _MOST_VISITS
        has_varied = is_due and _varies(outcome, may_scatter=self._current_node() is not None)
        del outcome  # The graph frees its inputs as it goes.
        result = original(graph, inputs)
        self._try(_COMPILED, line, lambda: has_varied and self._found == found)
        return result


def install(request: Ops) -> None:
    mode = _Repeating(request.step)
    imports.when_imported(
        "torch._inductor.output_code",
        lambda it: patching.around(it, "CompiledFxGraph.__call__", mode.run_graph, optional=True),
    )
    mode.start()
