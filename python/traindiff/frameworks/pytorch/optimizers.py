"""Records the numbers that steer an optimizer. They are evidence, as after a resume."""

from __future__ import annotations

from typing import Any

from traindiff.core import training
from traindiff.core.snapshot import Snapshot


def holder_of_state(optimizer: Any) -> Any:
    """ZeRO keeps this rank's share of the state in an optimizer within."""
    is_zero = type(optimizer).__name__ == "ZeroRedundancyOptimizer"
    return getattr(optimizer, "optim", optimizer) if is_zero else optimizer


def add_settings(snapshot: Snapshot, optimizer: Any, state_size: int) -> None:
    """`state_size` counts the parameters that had state before the step."""
    first, *others = getattr(optimizer, "param_groups", None) or [{}]
    betas = first.get("betas")
    settings = {
        "lr": first.get("lr"),
        "momentum": betas[0] if isinstance(betas, (tuple, list)) else first.get("momentum"),
        "weight_decay": first.get("weight_decay"),
        "state size": state_size,
    }
    if others:
        rates = (training.as_number(group.get("lr")) for group in others)
        settings["lr summed over the other groups"] = sum(filter(None, rates))
    training.add_settings(snapshot, settings)
