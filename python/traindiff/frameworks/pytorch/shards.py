"""Gives the model's own names to flat tensors that hold many parameters, or shares of them."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from traindiff.core import inspection, notes
from traindiff.frameworks.pytorch import modules, tensors

FLAT_NAME = "_flat_param"  # FSDP1's
ANY_KIND = -1  # A share lies alike in a parameter and in its gradient.


class Span(NamedTuple):
    """Where a flat tensor has all of a parameter, or this rank's share of it."""

    start: int
    size: int
    shape: Sequence[int]  # of the whole parameter
    offset: int = 0  # of the share within it


Shares = tuple[tuple[str, Span], ...]  # with the parameters' names


class Master(NamedTuple):
    """A tensor that an optimizer updates in place of parameters, which are copied from it."""

    tensor: Any  # a weak reference, as the parameters are
    spans: list[tuple[Any, Span]]


_masters: dict[int, Master] = {}


def add_master(tensor: Any, spans: list[tuple[Any, Span]]) -> None:
    key = id(tensor)
    reference = weakref.ref(tensor, lambda _: _masters.pop(key, None))
    _masters[key] = Master(reference, [(weakref.ref(p), span) for p, span in spans])


def add_twin(tensor: Any, parameter: Any) -> None:
    add_master(tensor, [(parameter, Span(0, parameter.numel(), parameter.shape))])


def masters() -> list[tuple[Any, list[tuple[Any, Span]]]]:
    live = [(master.tensor(), master.spans) for master in list(_masters.values())]
    return [
        (tensor, [(p, span) for ref, span in spans if (p := ref()) is not None])
        for tensor, spans in live
        if tensor is not None
    ]


def copied_from(updated: list[Any]) -> list[Any]:
    """The parameters whose masters are among these tensors."""
    known = [_masters[key] for key in map(id, updated) if key in _masters] if _masters else []
    return [p for master in known for ref, _ in master.spans if (p := ref()) is not None]


def is_master(tensor: Any) -> bool:
    return id(tensor) in _masters


def is_shard(parameter: Any) -> bool:
    """Of FSDP, which puts a gathered copy in its place for a forward pass."""
    is_parameter = isinstance(parameter, torch.nn.Parameter)
    return is_parameter and (
        hasattr(parameter, "device_mesh") or hasattr(parameter, "_fsdp_flattened")
    )


def span_in_zero3(parameter: Any, start: int = 0) -> Span:
    """The last ranks' partitions are padded, with memory that is never written."""
    size = parameter.ds_tensor.ds_numel
    before = size * torch.distributed.get_rank(parameter.ds_process_group)
    return Span(start, max(0, min(size, parameter.ds_numel - before)), parameter.ds_shape, before)


def shares_in(name: str, parameter: Any) -> Shares | None:
    """None for a parameter that is simply itself."""
    if getattr(parameter, "ds_tensor", None) is not None:
        return ((name, span_in_zero3(parameter)),)
    if not hasattr(parameter, "_shard_param_infos"):
        return None
    prefix = name.removesuffix(FLAT_NAME)
    return tuple(
        (
            prefix + modules.without_wrappers(own),
            Span(info.offset_in_shard, info.numel_in_shard, shape, info.intra_param_start_idx),
        )
        for own, shape, info in zip(
            parameter._fqns, parameter._shapes, parameter._shard_param_infos
        )
        if info.in_shard
    )


def flat_of(parameter: Any) -> Any:
    """Where its shares are, even while the parameter itself is gathered or empty."""
    own = getattr(parameter, "ds_tensor", None)
    return getattr(parameter, "_local_shard", parameter) if own is None else own


def gathered_copy(parameter: Any) -> Any:
    """ZeRO-3 keeps small parameters whole as well, and computes with those."""
    is_whole = getattr(parameter, "ds_persist", False) and parameter.ds_status.name == "AVAILABLE"
    return parameter if is_whole else None


def split(flat: Any, shares: Shares, suffix: str = "") -> Iterator[tuple[str, Any]]:
    for name, (start, size, shape, offset) in shares:
        if size == 0:
            continue
        if inspection.WANTED and size != torch.Size(shape).numel():
            inspection.note_shard(name + suffix, ANY_KIND, shape, offset)
        if flat.numel() < start + size:
            notes.skipped(f"{name}{suffix}, which is kept on a disk and not in memory")
        elif flat.dim() != 1 or type(flat) not in tensors.PLAIN_TYPES and flat.numel() == size:
            yield name + suffix, flat
        else:
            share = flat.detach()[start : start + size]
            yield name + suffix, share.view(shape) if size == torch.Size(shape).numel() else share
