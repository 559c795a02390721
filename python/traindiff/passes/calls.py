"""Records the outermost calls of models.

Until a process trains, each call in its main thread is a step. Later ones count toward the
training's steps. Threads and workers take their tasks by chance, so their calls count in sum.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

from traindiff.core import inspection, notes, recorder, requests, settings, training
from traindiff.core.request_types import Passes, Rows
from traindiff.core.snapshot import Due, Snapshot
from traindiff.observe import lifecycle, pool_workers
from traindiff.passes import arrays, intent
from traindiff.passes.model import Model

Function = Callable[..., Any]

IS_STUDIED = requests.has(Passes) or requests.has(Rows)


class _Active(threading.local):
    model: Model | None = None  # whose call is running


active = _Active()
in_main_thread: Model | None = None
# For Keras, which tells its backend that the function being traced calls a model.
when_tracing_model: list[Callable[[str], None]] = []
# A study of the passes takes the place of the plain recording.
study: Callable[[Model, Function, Any, Any], Any] | None = None


def _forget() -> None:
    global in_main_thread
    active.model = in_main_thread = None


training.when_starting_afresh.append(_forget)


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _is_in_loader_worker() -> bool:
    """It reads ahead, by as much as chance lets it. What it computes shows in the batches."""
    data = sys.modules.get("torch.utils.data")
    return data is not None and data.get_worker_info() is not None


def can_be_step() -> bool:
    is_marked = settings.STARTED_LATE or recorder.library().traindiff_agent_is_marked()
    return not (training.state.trainers or is_marked)


def real_results(model: Model, result: Any) -> list[tuple[str, int, Any]]:
    """Nothing for a call that is no forward pass after all."""
    results = model.results(result) if model.counts() else []
    if not results or not all(arrays.of(array).is_real(array) for _, _, array in results):
        return []
    if not lifecycle.has_called_model:
        lifecycle.has_called_model = True
        notes.calls_model()
    return results


def new_step() -> Snapshot:
    if training.state.passes is None:
        has_limit = recorder.library().traindiff_agent_has_step_limit()
        training.start_passes(cannot_train=bool(has_limit) and intent.cannot_train())
    return Snapshot(recorder.UPDATE)


def _record_step(model: Model, inputs: arrays.Named, results: list[tuple[str, int, Any]]) -> None:
    snapshot = new_step()
    if inputs := [(name, array) for name, array in inputs if arrays.of(array).is_real(array)]:
        snapshot.add_due_evidence("input", recorder.BATCH, arrays.fingerprint(inputs))
    for name, kind, array in results:
        arrays.of(array).add(snapshot, name, kind, array)
    training.commit_pass(snapshot)


def _example_in(inputs: arrays.Named) -> Due:
    real = [(name, array) for name, array in inputs if arrays.of(array).is_real(array)]
    is_single = bool(real) and all(arrays.of(it).shape(it)[:1] in ((), (1,)) for _, it in real)
    return arrays.fingerprint(real) if is_single else lambda: 0


@training.guarded
def _record(model: Model, args: Any, kwargs: Any, result: Any) -> None:
    if _is_in_loader_worker() or not (results := real_results(model, result)):
        return
    state = training.state
    if inspection.WANTED:  # A comparison of trainings needs to know only that there are passes.
        state.stop_wanted |= not state.trainers and is_main_thread() and intent.cannot_train()
        return
    if can_be_step() and is_main_thread() and not pool_workers.is_child():
        return _record_step(model, model.inputs(args, kwargs), results)
    outputs = arrays.fingerprint([(name, array) for name, _, array in results])
    if state.trainers and threading.get_ident() == (state.thread or threading.main_thread().ident):
        training.add_evaluation(model.name, outputs, _example_in(model.inputs(args, kwargs)))
    elif (fingerprint := outputs()) is not None:
        recorder.add_outputs(model.name, fingerprint, is_unordered=True)


def call(model: Model, function: Function, args: Any, kwargs: Any) -> Any:
    """Runs an outermost call. The calls within it are none."""
    global in_main_thread
    is_main = is_main_thread()
    active.model = model
    if is_main:
        in_main_thread = model
    try:
        is_recording = not (training.state.ended or training.state.is_muted)
        if study is not None and is_recording and not _is_in_loader_worker():
            return study(model, function, args, kwargs)
        result = function(*args, **kwargs)
        _record(model, args, kwargs, result)
        return result
    finally:
        active.model = None
        if is_main:
            in_main_thread = None


def watched(describe: Callable[..., Model | None]) -> Function:
    """For `patching.around`. `describe` gets the call's arguments, and may say that it is none."""

    def wrapper(original: Function, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        model = None if active.model is not None else training.attempt(describe, owner)
        if model is None:
            return original(owner, *args, **kwargs)
        return call(model, lambda *a, **k: original(owner, *a, **k), args, kwargs)

    return wrapper
