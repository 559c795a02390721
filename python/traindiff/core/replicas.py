"""Tells the launcher of the job's ranks, and which tensors a framework keeps equal on them."""

from __future__ import annotations

from binascii import crc32
from collections.abc import Iterable
from typing import NamedTuple

from traindiff.core import notes, recorder, training

_KIND_NAMES = {
    recorder.PARAMETER: "parameter",
    recorder.BUFFER: "buffer",
    recorder.OPTIMIZER: "optimizer",
}


class Group(NamedTuple):
    """The ranks that hold equal copies of a tensor, and why they should."""

    label: str
    basis: str


OWN = Group("", "")  # a shard, or other state that no other rank shares


def group_of(ranks: Iterable[int], basis: str) -> Group:
    members = sorted(set(ranks))
    if len(members) < 2:
        return OWN
    return Group(f"{members[0]}-{crc32(repr(members).encode()):08x}", basis)


def note_rank(source: str, rank: int, world: int) -> None:
    if world > 1:
        notes.rank(source=source, rank=rank, world=world)


class Declarations:
    """Notes each tensor's group when it is first known, and when it changes."""

    def __init__(self) -> None:
        self._groups: dict[tuple[int, str], Group] = {}

    def known(self, kind: int, name: str) -> Group | None:
        return self._groups.get((kind, name))

    def update(self, groups: Iterable[tuple[int, str, Group]]) -> None:
        changed: dict[Group, dict[str, list[str]]] = {}
        for kind, name, group in groups:
            if kind in _KIND_NAMES and self._groups.get((kind, name)) != group:
                self._groups[kind, name] = group
                changed.setdefault(group, {}).setdefault(_KIND_NAMES[kind], []).append(name)
        for (label, basis), names in changed.items():
            notes.replicas(group=label, basis=basis, step=training.state.steps, **names)
