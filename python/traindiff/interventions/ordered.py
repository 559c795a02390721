"""Makes workers, pools and threads deliver in a fixed order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from traindiff.core import imports, patching, sites
from traindiff.core.request_types import Ordered
from traindiff.interventions import turns


def _one_worker(keyword: str) -> Any:
    """Which worker takes which task is a race too, and each has a generator of its own."""

    def making(original: Any, pool: Any, /, *args: Any, **kwargs: Any) -> None:
        if sites.user_line() is not None:
            args, kwargs = (1, *args[1:]), {k: v for k, v in kwargs.items() if k != keyword}
        original(pool, *args, **kwargs)

    return making


def _adapt_pool(pool: Any) -> None:
    patching.around(pool.Pool, "__init__", _one_worker("processes"))
    patching.replace(pool.Pool, "imap_unordered", pool.Pool.imap)


def _adapt_process_executor(process: Any) -> None:
    patching.around(process.ProcessPoolExecutor, "__init__", _one_worker("max_workers"))


def _adapt_futures(futures: Any) -> None:
    made = 0

    def number(future: Any) -> None:
        nonlocal made
        future._traindiff_number = made = made + 1

    def in_order(_: Any, fs: Any, timeout: float | None = None) -> Iterator[Any]:
        for future in sorted(set(fs), key=hash):
            if not futures.wait([future], timeout).done:
                raise futures.TimeoutError
            yield future

    # futures.wait gives sets, whose order then follows that of submission.
    patching.before(futures.Future, "__init__", number)
    patching.replace(futures.Future, "__hash__", lambda it: vars(it).get("_traindiff_number", 0))
    patching.around(futures, "as_completed", in_order)


def install(_: Ordered) -> None:
    turns.install()
    imports.when_imported("multiprocessing.pool", _adapt_pool)
    imports.when_imported("concurrent.futures", _adapt_futures)
    imports.when_imported("concurrent.futures.process", _adapt_process_executor)
