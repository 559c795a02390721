"""Reads a rank's own part of a tensor, and puts the launcher's values in its place."""

from __future__ import annotations

from typing import Any

import torch

from traindiff.core import given
from traindiff.frameworks.pytorch import tensors


def local(tensor: Any) -> Any:
    """The plain tensor that holds this rank's values, or None."""
    tensor = getattr(tensor, "_local_tensor", tensor)
    if hasattr(type(tensor), "trigger_wait"):  # the result of a collective
        tensor = tensor.trigger_wait()
    return tensor if tensors.is_plain(tensor) and not tensor.is_meta else None


def given_tensor(key: str, step: int | None = None) -> Any:
    value = given.find(key, step)
    if value is None or not value.data:
        return None
    return torch.frombuffer(value.data, dtype=getattr(torch, value.dtype)).view(value.shape)


def put(tensor: Any, key: str) -> bool:
    """In place, so that all who hold the tensor see it. False if no such value is given."""
    if not given.has(key) or (target := local(tensor)) is None:
        return False
    value = given_tensor(key)
    if value is None or value.numel() != target.numel():
        return False
    value = value.view(target.shape).to(target.device)
    value = torch.where(value.isnan(), target.detach(), value.to(target.dtype))
    if 0 in target.stride():  # expanded, so that its elements share memory
        target.data = value
    else:
        target.data.copy_(value)  # Through .data, a graph that has used the tensor stays valid.
    return True


def replace(tensor: Any, key: str, step: int | None = None) -> bool:
    """For a batch, which may be a view of the data set, and may take another shape."""
    value = given_tensor(key, step)
    if value is None or type(tensor) is not torch.Tensor or value.dim() != tensor.dim():
        return False
    tensor.data = value.to(tensor.device, tensor.dtype)
    return True
