"""The count of steps in this process, which the frameworks' adapters share."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
from _thread import get_ident
from array import array
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from traindiff.core import generators, notes, recorder, settings, tape
from traindiff.core.naming import setting_name
from traindiff.core.snapshot import Due, Snapshot

Function = TypeVar("Function", bound=Callable[..., None])
Result = TypeVar("Result")

_MOST_LOSSES = 256
_MOST_DUE_OUTPUTS = 256


class Trainer:
    """What an adapter does when the process ends."""

    @property
    def uncommitted_steps(self) -> int:
        """Updates that have happened, and that are recorded only when the next begins."""
        return 0

    def end_last_step(self) -> None:
        """Commits an update that has happened but has not been recorded."""

    def add_final_state(self, snapshot: Snapshot) -> None:
        """Adds whatever state the training leaves."""


class _State:
    def __init__(self) -> None:
        self.trainers: list[Trainer] = []
        self.steps = 0
        self.passes: int | None = None  # that were recorded as steps, before any training
        self.due_outputs: list[tuple[str, Due, Due]] = []
        self.has_step_zero = False
        self.stop_wanted = False
        self.stop_raised = False
        self.ended = False
        self.is_muted = False
        self.thread = 0  # the one that took the last step


state = _State()
tape.count_steps = lambda: state.steps
when_training_starts: list[Callable[[], None]] = []
when_starting_afresh: list[Callable[[], None]] = []
when_step_ends: list[Callable[[int], None]] = []


def start_afresh() -> None:
    """Forgets the training so far: in a forked child, and where a marked training begins."""
    state.__init__()  # type: ignore[misc]
    for callback in when_starting_afresh:
        callback()


os.register_at_fork(after_in_child=start_afresh)


def guarded(function: Function) -> Function:
    """For an adapter's hook: an error in it ends the recording, never the training."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> None:
        if not (state.ended or state.is_muted):
            _attempt(function, *args, **kwargs)
        if state.stop_wanted:
            _stop()

    return call  # type: ignore[return-value]


def in_passing(function: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    """As `guarded`, for a hook that a script's clean-up may reach after --steps has stopped it."""
    if not (state.ended or state.is_muted):
        _attempt(function, *args, **kwargs)


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """For an adapter that records a step which the hooks of another would see as well."""
    before, state.is_muted = state.is_muted, True
    try:
        yield
    finally:
        state.is_muted = before


def attempt(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result | None:
    """For a hook whose result is needed. It gives None once the recording has ended."""
    return None if state.ended else _attempt(function, *args, **kwargs)


def _attempt(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result | None:
    try:
        return function(*args, **kwargs)
    except Exception as error:
        import traceback

        state.ended = True
        print("traindiff: the recording ends here; the training continues", file=sys.stderr)
        traceback.print_exc()
        recorder.fail(
            f"traindiff's Python hooks failed, which is no fault of the script: {error!r}"
        )
        return None


def bounded(losses: list[Any]) -> list[Any]:
    """The losses of one step. Past a limit they are added up, so that each still counts."""
    if len(losses) <= _MOST_LOSSES:
        return losses
    return [*losses[: _MOST_LOSSES - 1], sum(each.sum() for each in losses[_MOST_LOSSES - 1 :])]


def join(trainer: Trainer, rank: int | None = None, world: int = 0) -> None:
    """Call before the first snapshot. `world` counts the ranks, where the framework knows them."""
    if trainer in state.trainers:
        return
    state.trainers.append(trainer)
    if len(state.trainers) == 1:
        state.steps = 0  # Any so far were forward passes.
        rank = settings.rank_from_environment() if rank is None else rank
        if recorder.library().traindiff_agent_start(rank, world) == recorder.STOP:
            state.stop_wanted = True
        notes.training(python_started_ns=settings.STARTED_NS)
        for callback in when_training_starts:
            callback()


def start_passes(cannot_train: bool) -> None:
    """Call before the first snapshot of a process that has not begun to train."""
    state.passes = 0
    start = recorder.library().traindiff_agent_start_passes
    state.stop_wanted = start(settings.rank_from_environment(), cannot_train) == recorder.STOP
    _count_passes_as_steps()


def _count_passes_as_steps() -> None:
    state.steps = max(recorder.library().traindiff_agent_passes_as_steps(), 0)


def commit_pass(snapshot: Snapshot) -> None:
    if state.stop_wanted:
        return
    state.passes = (state.passes or 0) + 1
    _commit(snapshot, generators.fingerprints(0, state.passes))
    _count_passes_as_steps()
    for callback in when_step_ends if state.steps else ():
        callback(state.steps)


def add_evaluation(model: str, outputs: Due, example: Due) -> None:
    """It counts toward the step that is being taken. `example` gives 0 unless there is but one."""
    state.due_outputs.append((model, outputs, example))
    if len(state.due_outputs) == _MOST_DUE_OUTPUTS:
        _hand_over_evaluations()


def _hand_over_evaluations() -> None:
    while state.due_outputs:
        model, due, example = state.due_outputs.pop()
        if (fingerprint := due()) is None:
            notes.skipped(f"the outputs of {model}, whose digest was lost on its device")
        else:
            recorder.add_outputs(model, fingerprint, is_unordered=False, example=example() or 0)


def restart(phase: int) -> Snapshot:
    """A snapshot without what was flushed into this phase before."""
    recorder.library().traindiff_agent_discard(phase)
    return Snapshot(phase)


def is_thinned(snapshot: Snapshot) -> bool:
    """Whether the recorder would drop the state from this snapshot, for --every."""
    if snapshot.is_thinned is None:
        is_update = snapshot.phase == recorder.UPDATE
        snapshot.is_thinned = is_update and recorder.library().traindiff_agent_thins_step() > 0
    return snapshot.is_thinned


def as_number(value: Any) -> float | None:
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError, RuntimeError):  # a schedule, or a tensor of many values
        return None


def add_settings(snapshot: Snapshot, values: dict[str, Any]) -> None:
    """Adds, as evidence, those of an optimizer's settings that are numbers."""
    numbers = {name: n for name, value in values.items() if (n := as_number(value)) is not None}
    owner = array("d", numbers.values())
    for address, name in zip(itertools.count(owner.buffer_info()[0], owner.itemsize), numbers):
        tensor_id = recorder.declare(setting_name(name), recorder.GENERATOR, "float64", (), False)
        snapshot.add(tensor_id, address, owner)


def commit(snapshot: Snapshot) -> None:
    if state.stop_wanted or (snapshot.phase == recorder.INITIAL and state.has_step_zero):
        return
    state.has_step_zero = True
    state.thread = get_ident()
    if snapshot.phase == recorder.UPDATE:
        state.steps += 1
    _commit(snapshot, generators.fingerprints(state.steps))
    for callback in when_step_ends:
        callback(state.steps)


def _commit(snapshot: Snapshot, generator_states: list[tuple[str, int]]) -> None:
    for name, fingerprint in generator_states:
        snapshot.add_evidence(name, recorder.GENERATOR, fingerprint)
    snapshot.flush()
    _hand_over_evaluations()
    state.stop_wanted = recorder.library().traindiff_agent_commit(snapshot.phase) == recorder.STOP


def _take_final_state() -> None:
    for trainer in state.trainers:
        if not state.stop_wanted:
            trainer.end_last_step()
    snapshot = Snapshot(recorder.FINAL)
    for trainer in state.trainers:
        trainer.add_final_state(snapshot)
    snapshot.flush()
    _hand_over_evaluations()
    recorder.library().traindiff_agent_commit(recorder.FINAL)


def finish(failure: str = "") -> None:
    """Ends this process's recording: with its final state, or as a failure."""
    if state.ended or (not state.trainers and state.passes is None):
        return
    state.ended = True
    if failure:
        recorder.fail(failure)
    else:
        _attempt(_take_final_state)


def _stop() -> None:
    """Leaves as `sys.exit` would, so that the script's own clean-up runs."""
    finish()
    if not state.stop_raised:
        state.stop_raised = True
        raise SystemExit(0)
    # The script swallowed the exception and trains on.
    sys.stdout.flush()
    os._exit(0)
