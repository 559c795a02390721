"""Tells core/actors.py which thread, process or task of a pool is running."""

from __future__ import annotations

import functools
import itertools
import re
from binascii import crc32
from collections.abc import Callable, Iterable
from typing import Any

from traindiff.core import actors, generators, imports, patching, sites, training

_LOKY = ("joblib.externals.loky", "loky")
_NAME = "_traindiff_actor"

when_task_begins: list[Callable[[], None]] = []

_futures = itertools.count(1)


def number_of(future: Any) -> int:
    number: int = vars(future).get("_traindiff_number", 0)
    return number


def by_submission(futures: Iterable[Any]) -> list[Any]:
    return sorted(dict.fromkeys(futures), key=number_of)


def _new_actor(kind: str) -> actors.Actor:
    parent = actors.current()
    return actors.Actor(parent.name_child(kind), sites.user_line() or parent.origin)


def _adapt_threading(threading: Any) -> None:
    def starting(thread: Any) -> None:
        target = getattr(thread, "_target", None) or type(thread)
        kind = crc32(str(getattr(target, "__name__", "")).encode())
        setattr(thread, _NAME, _new_actor(f"t{kind:x}-"))

    def started(thread: Any) -> None:
        actors.act_as(vars(thread).pop(_NAME, None))

    patching.before(threading.Thread, "start", starting)
    patching.before(threading.Thread, "_bootstrap_inner", started)


def _adapt_thread_pool(module: Any) -> None:
    def running(item: Any, *_: Any) -> None:
        actors.act_as(getattr(item, _NAME, None))
        for callback in when_task_begins:
            callback()

    def made(item: Any, *_: Any) -> None:
        setattr(item, _NAME, _new_actor("w"))

    patching.before(module._WorkItem, "__init__", made)
    patching.before(module._WorkItem, "run", running)


def _begin_task(name: str) -> None:
    actors.act_as(actors.Actor(name))
    generators.begin_task()
    for callback in when_task_begins:
        callback()


def _end_task(*_: Any, **__: Any) -> None:
    """A pool's worker may be terminated at any time after this."""
    if generators.is_in_task():
        if not training.state.trainers:
            generators.fingerprints(0)
        generators.end_task()


def _adapt_queues(queues: Any) -> None:
    def got_call(item: Any, *_: Any, **__: Any) -> None:
        if type(item).__name__ == "_CallItem" and hasattr(item, _NAME):
            _begin_task(getattr(item, _NAME))

    def got_task(task: Any, _: Any) -> None:
        if task is not None and sites.module_of(sites.caller()) == "multiprocessing.pool":
            # A worker that replaces another is started by a thread of the pool's.
            pool_owner = re.sub(r"(/t[^/]*)*/[^/]*$", "", actors.process().name)
            _begin_task(f"{pool_owner}/j{task[0]}.{task[1]}")

    patching.after(queues.Queue, "get", got_call)
    patching.after(queues.SimpleQueue, "get", got_task)
    patching.before(queues.SimpleQueue, "put", _end_task)


def _adapt_executor(module: Any) -> None:
    def made(item: Any, *_: Any, **__: Any) -> None:
        setattr(item, _NAME, actors.process().name_child("c"))

    patching.before(module._CallItem, "__init__", made)
    patching.before(module, "_sendback_result", _end_task)


def _adapt_spawning(module: Any) -> None:
    def prepared(data: dict[str, Any], *_: Any, **__: Any) -> None:
        data[_NAME] = actors.current().name_child("s")

    def preparing(data: dict[str, Any], *_: Any, **__: Any) -> None:
        if _NAME in data:
            actors.rename_process(data[_NAME])
            generators.start_under_new_name()

    patching.after(module, "get_preparation_data", prepared)
    patching.before(module, "prepare", preparing)


def _adapt_futures(futures: Any) -> None:
    def number(future: Any) -> None:
        future._traindiff_number = next(_futures)

    patching.before(futures.Future, "__init__", number)


@functools.cache
def install() -> None:
    imports.when_imported("threading", _adapt_threading)
    imports.when_imported("concurrent.futures", _adapt_futures)
    imports.when_imported("concurrent.futures.thread", _adapt_thread_pool)
    imports.when_imported("multiprocessing.queues", _adapt_queues)
    for name in ("concurrent.futures.process", *(f"{it}.process_executor" for it in _LOKY)):
        imports.when_imported(name, _adapt_executor)
    for name in ("multiprocessing.spawn", *(f"{it}.backend.spawn" for it in _LOKY)):
        imports.when_imported(name, _adapt_spawning)
