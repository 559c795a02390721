"""Turns TensorFlow's gradients and Keras's updates into recorded steps.

With an optimizer, a step ends when the eager `apply`, or the compiled call around it, returns.
Without one, it has ended if the differentiated variables have changed by the next gradient.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any

from traindiff.core import host_arrays, problems, recorder, training
from traindiff.core.naming import loss_name
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.tensorflow import state
from traindiff.frameworks.tensorflow.state import State

_LARGEST_LOSS = 4096  # elements; a larger target of a gradient is an activation
_SEVERAL_UPDATES = (
    "one compiled call makes several updates (steps_per_execution, or a loop in a tf.function); "
    "they count as one step"
)


class Steps(training.Trainer):
    def __init__(self) -> None:
        self.state = State()
        self._losses: list[Any] = []
        self._latest: dict[str, int] = {}  # fingerprints of batches
        self._trained_on: dict[str, int] = {}
        self._watched: list[tuple[Any, int]] = []  # variables with no optimizer, fingerprinted
        self._counts: list[int] = []

    def on_batch(self, name: str, tensors: Iterable[Any]) -> None:
        fingerprints = tuple(host_arrays.fingerprint(state.on_host(each)) for each in tensors)
        if fingerprints:
            self._latest[name] = hash(fingerprints)

    def mark_as_trained_on(self) -> None:
        for name, fingerprint in self._latest.items():
            self._trained_on[name] = hash((self._trained_on.get(name, 0), fingerprint))
        self._latest.clear()

    def keep_loss(self, loss: Any) -> None:
        value = None if loss is None else state.on_host(loss)
        if value is not None and getattr(value, "size", 1) <= _LARGEST_LOSS:
            self._losses = training.bounded([*self._losses, value])

    def before_gradient(self, sources: list[Any]) -> None:
        self.end_last_step()
        manual = [each for each in sources if state.key_of(each) not in self.state.owned]
        if manual:
            self._prepare(manual, recorder.PARAMETER)
            self._watched = [(each, self._fingerprint(each)) for each in manual]
        self.mark_as_trained_on()

    def end_last_step(self) -> None:
        if any(self._fingerprint(each) != before for each, before in self._watched):
            self._watched = []
            self._commit(Snapshot(recorder.UPDATE))

    def before_update(self, optimizers: list[Any], trained: list[Any], is_whole: bool) -> None:
        """`is_whole` if the forward pass, which may change buffers, is yet to come."""
        self._watched = []
        self._prepare(trained, recorder.PARAMETER, *([recorder.BUFFER] if is_whole else []))
        self.state.owned.update(map(state.key_of, trained))
        self._counts = self._count_updates(optimizers)

    def after_compiled_update(self, optimizers: list[Any], loss: Any) -> None:
        """A compiled call may have found no data, or only have accumulated."""
        self.mark_as_trained_on()
        self.keep_loss(loss)
        made = max(
            now - before for now, before in zip(self._count_updates(optimizers), self._counts)
        )
        if made > 1:
            problems.warn(_SEVERAL_UPDATES)
        if made > 0:
            self.after_update(optimizers, [])

    def after_update(self, optimizers: list[Any], gradients: list[tuple[Any, Any]]) -> None:
        snapshot = Snapshot(recorder.UPDATE)
        for gradient, variable in () if training.is_thinned(snapshot) else gradients:
            name = self.state.name_of(variable)
            if hasattr(gradient, "indices"):  # IndexedSlices; to sum them up could itself vary
                host_arrays.add(snapshot, f"{name}.indices", recorder.GRADIENT, gradient.indices)
                gradient = gradient.values
            if gradient is not None:
                host_arrays.add(snapshot, name, recorder.GRADIENT, state.on_host(gradient))
        for optimizer in optimizers:
            self.state.add_optimizer(optimizer)
        self.state.add_settings(snapshot, optimizers[0])
        self._commit(snapshot)

    def add_final_state(self, snapshot: Snapshot) -> None:
        if training.state.steps == 0 and not training.state.stop_wanted:
            return  # Gradients were taken, but nothing was trained.
        self.state.list_anew()
        self.state.add_variables(snapshot, recorder.PARAMETER, recorder.BUFFER)
        self.state.add_optimizer_state(snapshot)

    def _fingerprint(self, variable: Any) -> int:
        return host_arrays.fingerprint(self.state.value_of(variable))

    def _count_updates(self, optimizers: list[Any]) -> list[int]:
        return [
            int(self.state.value_of(state.inner_optimizer(it)._iterations)) for it in optimizers
        ]

    def _prepare(self, trained: list[Any], *kinds: int) -> None:
        jax = sys.modules.get("jax") if self.state.values_in_flight else None
        training.join(self, jax.process_index() or None if jax is not None else None)
        self.state.train(trained)
        if not training.state.has_step_zero:
            snapshot = training.restart(recorder.INITIAL)
            self.state.add_variables(snapshot, *kinds)
            snapshot.flush()

    def _commit(self, snapshot: Snapshot) -> None:
        training.commit(Snapshot(recorder.INITIAL))
        for index, loss in enumerate(self._losses):
            host_arrays.add(snapshot, loss_name(index), recorder.LOSS, loss)
        for name, fingerprint in self._trained_on.items():
            snapshot.add_evidence(name, recorder.BATCH, fingerprint)
        self._losses, self._trained_on = [], {}
        self.state.add_variables(snapshot, recorder.GENERATOR, recorder.PARAMETER, recorder.BUFFER)
        self.state.add_optimizer_state(snapshot)
        training.commit(snapshot)


current = Steps()


@training.guarded
def observe(work: Callable[..., None], *args: Any) -> None:
    """Calls `work` with the steps of the training in progress first."""
    work(current, *args)


def _start_afresh() -> None:
    global current
    current = Steps()


training.when_starting_afresh.append(_start_afresh)
