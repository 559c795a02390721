"""Reads what optimizers hold, and their settings, which are evidence after a resume."""

from __future__ import annotations

from itertools import chain
from typing import Any

import torch

from traindiff.core import recorder, training
from traindiff.core.naming import setting_name
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import tensors


def parameters_of(optimizer: Any) -> list[Any]:
    groups = getattr(optimizer, "param_groups", ())
    return [*chain.from_iterable(group["params"] for group in groups)]


def holder_of_state(optimizer: Any) -> Any:
    """ZeRO keeps this rank's share of the state in an optimizer within."""
    is_zero = type(optimizer).__name__ == "ZeroRedundancyOptimizer"
    return getattr(optimizer, "optim", optimizer) if is_zero else optimizer


def _number(value: Any) -> Any:
    """A tensor stays one: to read it here would wait for its device."""
    if not isinstance(value, torch.Tensor):
        return training.as_number(value)
    if value.numel() != 1:
        return None
    has_float64 = value.is_cpu or value.is_cuda
    return (value if has_float64 else value.cpu()).detach().reshape(()).to(torch.float64, copy=True)


def add_setting(snapshot: Snapshot, name: str, value: Any) -> None:
    number = _number(value)
    if isinstance(number, torch.Tensor):
        tensors.add(snapshot, setting_name(name), recorder.GENERATOR, number)
    else:
        training.add_settings(snapshot, {name: number})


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
        rates = [_number(group.get("lr")) for group in others]
        settings["lr summed over the other groups"] = sum(r for r in rates if r is not None)
    if set(map(type, settings.values())) <= {float, int, type(None)}:
        return training.add_settings(snapshot, settings)
    for name, value in settings.items():
        add_setting(snapshot, name, value)
