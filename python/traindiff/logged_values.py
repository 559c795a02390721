"""Lets a script add values of its own to what is compared."""

from __future__ import annotations

import sys
from array import array
from ctypes import c_void_p
from typing import Any

from traindiff.core import given, inspection, notes, recorder, settings, sites, training
from traindiff.core.plain_arrays import PlainArray, plain_array
from traindiff.observe import lifecycle


def _record_without_training() -> None:
    """A script that only evaluates has its values for a final state."""
    if not training.state.trainers and training.state.passes is None:
        training.join(training.Trainer())


def _as_given(name: str, plain: PlainArray, updates: int) -> PlainArray:
    notes.landmark(what="log", settings=[name], stack=sites.user_stack())
    value = given.find(f"logged {name}@{updates}", step=0)
    fits = value is not None and (value.dtype, len(value.data)) == (plain.dtype, len(plain.data))
    return plain._replace(data=bytes(value.data)) if value is not None and fits else plain


def log(name: str, value: Any) -> None:
    """Records a number or an array, such as an evaluation loss. It does nothing unless launched.

    The values of one name are paired in the order in which they are logged.
    """
    if not settings.RECORDING:
        return
    jax = sys.modules.get("jax")
    if jax is not None and isinstance(value, jax.core.Tracer):
        return notes.skipped(f"{name}, which is logged inside a traced function; return it first")
    if inspection.WANTED and not (inspection.has_started or training.state.has_step_zero):
        return  # It is of the script's own weights, which may be about to be replaced.
    try:
        plain = plain_array(value)
    except (TypeError, ValueError):
        return notes.skipped(f"{name}, which is logged but is not a number or an array of numbers")
    if not inspection.WANTED and _record_without_training not in lifecycle.when_ending:
        lifecycle.when_ending.append(_record_without_training)
    shape = array("q", plain.shape)
    uncommitted = sum(trainer.uncommitted_steps for trainer in training.state.trainers)
    if inspection.WANTED:
        plain = _as_given(name, plain, training.state.steps + uncommitted)
    recorder.library().traindiff_agent_log(
        name.replace("\0", " ").encode(errors="replace"),
        plain.dtype.encode(),
        plain.data,
        c_void_p(shape.buffer_info()[0]),
        len(shape),
        uncommitted,
    )
