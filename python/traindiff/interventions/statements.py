"""Notes what each statement of the user's files reads and leaves, for two runs to be compared.

src/causes/locators/statements.cpp reads the rows, which protocol/schema.yaml describes.
"""

from __future__ import annotations

import ast
import functools
import os
import threading
from types import FrameType
from typing import Any, NamedTuple

from traindiff.core import generators, notes, settings, sites, training
from traindiff.core.request_types import Statements
from traindiff.interventions import checksums, tracing
from traindiff.observe import activity, lifecycle

_MOST_OCCURRENCES = 24  # of one statement in one step
_ROWS_IN_A_NOTE = 200
_FIRST_PID = settings.real_pid()  # Forked workers can be ended at any time: they keep no rows back.


class _Statement(NamedTuple):
    line: int
    reads: list[str]
    names: list[str]


@functools.cache
def _statements_of(path: str) -> dict[int, _Statement]:
    """By each of their lines. A compound statement counts without its body."""
    tree = ast.parse("".join(sites.source_of(path)))
    by_line = {}
    for node in ast.walk(tree):
        if not isinstance(node, ast.stmt):
            continue
        nested = (ast.stmt, ast.excepthandler)
        parts = [part for part in ast.iter_child_nodes(node) if not isinstance(part, nested)]
        inner = [each for part in parts for each in ast.walk(part)]
        names = [each for each in inner if isinstance(each, ast.Name)]
        read = [
            n.id for n in names if isinstance(n.ctx, ast.Load) or isinstance(node, ast.AugAssign)
        ]
        statement = _Statement(node.lineno, sorted(set(read)), sorted({n.id for n in names}))
        last = max([node.lineno, *(getattr(each, "end_lineno", 0) for each in inner)])
        if not hasattr(node, "body"):
            last = node.end_lineno or last
        by_line.update(dict.fromkeys(range(node.lineno, last + 1), statement))
    return by_line


def _checksums(frame: FrameType, names: list[str]) -> list[int]:
    local, module = frame.f_locals, frame.f_globals
    return [
        checksums.checksum(local[name] if name in local else module.get(name)) for name in names
    ]


class _Running:
    """A statement that has begun. `reads` is None where it is not being noted."""

    def __init__(self, statement: _Statement, occurrence: str, reads: list[int] | None) -> None:
        self.statement = statement
        self.occurrence = occurrence
        self.reads = reads
        self.is_sink = False
        self.start = settings.real_time_ns()


class _Trace(threading.local):
    def __init__(self, step: int, rows: list[str]) -> None:
        self._step = step
        self._rows = rows
        self._running: dict[FrameType, _Running] = {}
        self._counts: dict[tuple[str, int, int], int] = {}

    def on_event(self, frame: FrameType, event: str, value: Any) -> None:
        code = frame.f_code
        if event not in ("line", "return") or (
            code.co_name[0] == "<" and code.co_name != "<module>"
        ):
            return
        statement = _statements_of(code.co_filename).get(frame.f_lineno)
        running = self._running.get(frame)
        if event == "line" and running is not None and running.statement is statement:
            return
        if running is not None:
            del self._running[frame]
            self._end(frame, running, value)
        if event == "line" and statement is not None:
            self._begin(frame, statement)

    def _begin(self, frame: FrameType, statement: _Statement) -> None:
        step = training.state.steps
        key = (frame.f_code.co_filename, statement.line, step)
        count = self._counts[key] = self._counts.get(key, 0) + 1
        wanted = count <= _MOST_OCCURRENCES and (step == 0 or step >= self._step - 2)
        reads = _checksums(frame, statement.reads) if wanted else None
        self._running[frame] = _Running(statement, f"{generators.lineage()}.{step}.{count}", reads)

    def _end(self, frame: FrameType, running: _Running, returned: Any) -> None:
        if running.reads is None:
            return
        leaves = [*_checksums(frame, running.statement.names), checksums.checksum(returned)]
        caller = next(reversed(self._running.values()), None)
        if returned is not None and caller is not None and caller.reads is not None:
            caller.reads.append(leaves[-1])
        line = (frame.f_code.co_filename, running.statement.line)
        notes.statement(at=line)
        reads, left = (",".join(map(str, sums)) or "0" for sums in (running.reads, leaves))
        where = f"{settings.real_time_ns()} {sites.number_of(line)} {running.occurrence}"
        self._rows.append(f"{where} {running.is_sink:d} {reads} {left} {running.start}")
        if len(self._rows) >= _ROWS_IN_A_NOTE or settings.real_pid() != _FIRST_PID:
            self.flush()

    def mark_sink(self) -> None:
        """The innermost statement is the one that updates or saves the state."""
        for running in list(self._running.values())[-1:]:
            running.is_sink = True

    def flush(self) -> None:
        rows, self._rows[:] = self._rows[:], []
        if rows:
            notes.statements(rows=rows)


def install(request: Statements) -> None:
    checksums.counts_only_numbers = request.across_releases
    rows: list[str] = []
    trace = _Trace(request.step, rows)
    training.when_step_ends.append(lambda _: trace.mark_sink())
    activity.when_writing.append(lambda _: trace.mark_sink())
    lifecycle.when_ending.append(trace.flush)
    os.register_at_fork(after_in_child=rows.clear)
    tracing.follow(trace.on_event)
