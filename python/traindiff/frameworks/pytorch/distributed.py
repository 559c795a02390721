"""Reads off DDP and DTensor which ranks should hold equal parameters. It never communicates."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from traindiff.core import notes, patching, recorder, replicas

_DDP_BASIS = "DistributedDataParallel holds it"
_DTENSOR_BASIS = "its DTensor placements replicate it on these ranks"

_wrappers: weakref.WeakSet[Any] = weakref.WeakSet()


def install() -> None:
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    if c10d is not None:
        patching.before(c10d, "_update_default_pg", _note_world)
        wrapper = torch.nn.parallel.DistributedDataParallel
        for maker in ("__init__", "__setstate__"):
            patching.before(wrapper, maker, lambda it, *_, **__: _wrappers.add(it))


def _note_world(group: Any) -> None:
    """The fake backend stands in for ranks that do not exist."""
    if group is not None and "fake" not in f"{type(group).__name__} {group.name()}".lower():
        replicas.note_rank("torch.distributed", group.rank(), group.size())


def rank_and_world() -> tuple[int | None, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None, 0


def _averages_now_and_then(wrapper: Any) -> bool:
    hooks = getattr(wrapper, "_comm_hooks", ())
    return any("post_localSGD" in getattr(hook, "__name__", "") for hook, _ in hooks)


def _groups_in(wrapper: Any) -> Iterator[tuple[int, replicas.Group]]:
    """By the id of each parameter. Buffers are sent anew before each pass, and differ after it."""
    ranks = torch.distributed.get_process_group_ranks(wrapper.process_group)
    group = (
        replicas.OWN if _averages_now_and_then(wrapper) else replicas.group_of(ranks, _DDP_BASIS)
    )
    ignored = getattr(wrapper, "parameters_to_ignore", ())
    for name, parameter in wrapper.module.named_parameters():
        yield id(parameter), replicas.OWN if name in ignored else group


def _group_of_dtensor(tensor: Any) -> replicas.Group:
    mesh = tensor.device_mesh
    here = mesh.get_coordinate()
    if here is None:
        return replicas.OWN
    along = [slice(None) if p.is_replicate() else at for p, at in zip(tensor.placements, here)]
    return replicas.group_of(mesh.mesh[tuple(along)].flatten().tolist(), _DTENSOR_BASIS)


class Replicas:
    def __init__(self) -> None:
        self._declarations = replicas.Declarations()
        self._items: list[Any] = []
        self._wrapper_count = 0

    def declare(self, items: list[Any]) -> None:
        """Call it at each step, before the snapshot."""
        if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
            return
        wrappers = [wrapper for wrapper in _wrappers if hasattr(wrapper, "reducer")]
        if not all(wrapper.require_forward_param_sync for wrapper in wrappers):
            notes.local_steps()
        if items is not self._items or len(wrappers) != self._wrapper_count:
            self._items, self._wrapper_count = items, len(wrappers)
            wrapped = {key: group for each in wrappers for key, group in _groups_in(each)}
            self._declarations.update(self._groups(wrapped))

    def _groups(
        self, wrapped: dict[int, replicas.Group]
    ) -> Iterator[tuple[int, str, replicas.Group]]:
        for name, kind, tensor, *_ in self._items:
            known = self._declarations.known(kind, name)
            if kind != recorder.PARAMETER:
                continue
            if id(tensor) in wrapped:
                yield kind, name, wrapped[id(tensor)]
            elif hasattr(tensor, "device_mesh"):
                yield kind, name, _group_of_dtensor(tensor)
            elif known is not None and known.basis == _DDP_BASIS:
                yield kind, name, replicas.OWN  # The script has dropped the wrapper.
