"""Notes the values that chance gives a run, and in a replay gives those of another run back.

A tape is a file of lines: a key, an actor, a position and a value. A `chance` note says which line
of code a key stands for. src/recording/tapes.cpp reads them.
"""

from __future__ import annotations

import _thread
import mmap
import os
import re
from binascii import crc32
from collections.abc import Callable
from types import FrameType
from typing import Literal, get_args

from traindiff.core import actors, library_calls, notes, requests, settings, sites
from traindiff.core.request_types import Replay

Source = Literal["generator", "entropy", "clock", "pid", "hashes", "listing", "results"]

_SOURCES = get_args(Source)
_MOST_BYTES = 32 << 20  # for each process
REPLAY = requests.last(Replay)

count_steps: Callable[[], int] = int


class _File:
    """Mapped, so that it outlasts a kill, and never writes to a descriptor that has been reused."""

    def __init__(self) -> None:
        self._path = ""
        self._parts: list[mmap.mmap] = []
        self._size = 0
        self._growing = _thread.RLock()

    def _grow(self, needed: int) -> None:
        page = mmap.ALLOCATIONGRANULARITY
        size = max(3 * self._size, (needed // page + 1) * page)
        size = max(min(size, _MOST_BYTES - self._size), needed)
        if self._size + size > _MOST_BYTES:
            raise OSError
        folder = os.path.join(settings.RECORDING, "tapes")
        os.makedirs(folder, exist_ok=True)
        self._path = self._path or f"{folder}/{settings.real_time_ns()}-{settings.real_pid()}"
        with open(self._path, "a+b") as file:
            file.write(bytes(size))  # A full disk fails here, and not as a signal later.
            file.flush()
            self._parts.append(mmap.mmap(file.fileno(), size, offset=self._size))
        self._size += size

    def add(self, line: bytes) -> None:
        try:
            self._parts[-1].write(line)
        except (IndexError, ValueError):
            try:
                with self._growing:
                    self._grow(len(line))
                    self._parts[-1].write(line)
            except (OSError, ValueError):
                notes.unreplayed(what="values that did not fit in the recording", at=None)


def _read_given() -> dict[tuple[int, str], dict[int, str]]:
    given: dict[tuple[int, str], dict[int, str]] = {}
    with open(os.path.join(settings.SCRATCH, "tape")) as lines:
        for line in lines:
            key, actor, position, value = line[:-1].split(" ", 3)
            given.setdefault((int(key), actor), {})[int(position)] = value
    return given


_file = _File()
_given = _read_given() if REPLAY is not None and settings.IS_TAPED else {}
_given_keys = {key for key, _ in _given}
_keys: dict[tuple[object, ...], int] = {}


class Stream:
    """The values that one actor gets at one line."""

    def __init__(self, key: int, actor: str) -> None:
        self._start = f"{key} {actor} "
        self._given = _given.get((key, actor), {})
        self._position = 0
        self.is_replayed = key in _given_keys

    def upcoming(self) -> str | None:
        """What the replayed run got at this point."""
        return self._given.get(self._position)

    def skip(self) -> int:
        self._position += 1
        return self._position - 1

    def note(self, value: object, position: int | None = None) -> None:
        position = self.skip() if position is None else position
        _file.add(f"{self._start}{position} {value}\n".encode())

    def exchange(self, number: int) -> int:
        """The number to use in place of the one that chance has just given."""
        given = self.upcoming()
        number = number if given is None else int(given)
        self.note(number)
        return number


def _text_of(line: sites.Line) -> str:
    """It stays the same where lines are added around it, as they are to study a run."""
    lines = [text.strip() for text in sites.source_of(line[0])[: line[1]]]
    return f"{lines.count(lines[-1])} {lines[-1]}" if lines else ""


def _new_key(source: Source, detail: str, line: sites.Line | None, caller: str) -> int:
    text = _text_of(line) if line else ""
    key = crc32(os.fsencode(f"{source} {detail} {caller} {text}"))
    key = key * len(_SOURCES) + _SOURCES.index(source)
    use = library_calls.current() if caller else {}
    code = text.partition("#")[0]
    names_seed = re.search(r"(?i)seed|random_?state|\bRandom\(|rng|key\(", code) is not None
    notes.chance(
        key=key,
        source=source,
        detail=detail,
        step=count_steps(),
        names_seed=names_seed,
        at=line,
        **use,
    )
    return key


def is_given(source: Source) -> bool:
    return any(_SOURCES[key % len(_SOURCES)] == source for key in _given_keys)


def stream(source: Source, detail: str, caller: FrameType | None = None) -> Stream:
    """That of the present actor at the line of `caller`, and the user's line above it."""
    line = None if caller is None else sites.user_line(caller)
    is_library = caller is not None and not sites.is_user_file(caller.f_code.co_filename)
    inner = f"{sites.module_of(caller)}:{caller.f_lineno}" if caller and is_library else ""
    key = _keys.get(place := (source, detail, line, inner))
    if key is None:
        key = _keys[place] = _new_key(source, detail, line, inner)
    actor = actors.current()
    found: Stream | None = actor.streams.get(key)
    return found or actor.streams.setdefault(key, Stream(key, actor.name))


def _start_own_file() -> None:
    global _file
    _file = _File()


os.register_at_fork(after_in_child=_start_own_file)
