"""Marks trainings within one Python process, and compares them. It needs no launcher.

from traindiff import marks  # before the script takes anything from JAX or TensorFlow

for label in ("first", "second"):
    with marks.mark(label):
        train()
result = marks.compare("first", "second")
assert result.identical, result.text
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import json
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from traindiff import agent
from traindiff.core import generators, host_arrays, notes, recorder, settings, training
from traindiff.core.snapshot import Snapshot

_IS_ALONE = not settings.RECORDING


class Comparison(NamedTuple):
    verdict: str  # "identical", "different", "inconclusive" or "error"
    text: str  # as `traindiff diff` prints it
    report: dict[str, Any]  # as `traindiff diff --json` writes it

    @property
    def identical(self) -> bool:
        return self.verdict == "identical"

    def __bool__(self) -> bool:
        return self.identical


class Mark(training.Trainer):
    """Frameworks are watched as under the launcher. These methods are for NumPy trainings."""

    def __init__(self) -> None:
        self._parameters: dict[str, Any] = {}

    def begin(self, **parameters: Any) -> None:
        """Records the state before the first update."""
        self._commit(Snapshot(recorder.INITIAL), parameters)

    def step(self, loss: Any = None, **parameters: Any) -> None:
        """Ends a step. Arrays that are updated in place need to be named only once."""
        snapshot = Snapshot(recorder.UPDATE)
        if loss is not None:
            host_arrays.add(snapshot, "loss", recorder.LOSS, loss)
        self._commit(snapshot, parameters)

    def add_final_state(self, snapshot: Snapshot) -> None:
        for name, array in self._parameters.items():
            host_arrays.add(snapshot, name, recorder.PARAMETER, array)

    def _commit(self, snapshot: Snapshot, parameters: dict[str, Any]) -> None:
        self._parameters.update(parameters)
        _record(self, snapshot)


@training.guarded
def _record(marked: Mark, snapshot: Snapshot) -> None:
    training.join(marked)
    marked.add_final_state(snapshot)
    training.commit(snapshot)


class _Result(ctypes.Structure):
    """traindiff_comparison of marks.h."""

    _fields_ = [
        ("struct_size", ctypes.c_size_t),
        ("steps", ctypes.c_int64),
        ("first_step", ctypes.c_int64),
        ("first_name", ctypes.c_char_p),
        ("first_kind", ctypes.c_char_p),
        ("max_abs", ctypes.c_double),
        ("text", ctypes.c_char_p),
        ("json", ctypes.c_char_p),
    ]


def _call(function: str, *arguments: Any) -> None:
    library = recorder.library()
    if getattr(library, function)(*arguments) < 0:
        library.traindiff_last_error.restype = ctypes.c_char_p
        raise RuntimeError(library.traindiff_last_error().decode(errors="replace"))


def _start_afresh(watching: bool) -> None:
    recorder.forget()
    training.start_afresh()
    training.state.ended = not watching


@contextlib.contextmanager
def mark(label: str) -> Iterator[Mark]:
    """Records the training in its block. A label that is used again stands for the newer one."""
    if not recorder.library().traindiff_agent_is_marked():
        training.finish()  # Under the launcher, what came before is a training of its own.
    _call("traindiff_mark_begin", label.encode())
    _start_afresh(watching=True)
    gc.collect()  # The last training's model would pass for a frozen part of this one.
    notes.python(prefix=sys.prefix)
    if _IS_ALONE:
        generators.forget_seeding()
    failure = ""
    try:
        yield Mark()
    except BaseException as error:
        failure = f"the marked training was stopped by {type(error).__name__}"
        raise
    finally:
        training.finish(failure)
        _call("traindiff_mark_end")
        if not training.state.stop_wanted:
            _start_afresh(watching=not _IS_ALONE)


def compare(a: str, b: str) -> Comparison:
    result = _Result(struct_size=ctypes.sizeof(_Result))
    _call("traindiff_compare_marks", a.encode(), b.encode(), ctypes.byref(result))
    report = json.loads(result.json)
    return Comparison(report["verdict"], result.text.decode(errors="replace"), report)


if _IS_ALONE:
    training.state.ended = True
    agent.start_without_launcher()
