"""Makes workers, pools and threads deliver in a fixed order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from traindiff.core import imports, patching, sites
from traindiff.core.request_types import Ordered
from traindiff.interventions import turns
from traindiff.observe.chance import tasks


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
    def in_order(_: Any, fs: Any, timeout: float | None = None) -> Iterator[Any]:
        for future in tasks.by_submission(fs):
            if not futures.wait([future], timeout).done:
                raise futures.TimeoutError
            yield future

    # futures.wait gives sets, whose order then follows that of submission.
    patching.replace(futures.Future, "__hash__", tasks.number_of)
    patching.around(futures, "as_completed", in_order)


def _adapt_joblib(joblib: Any) -> None:
    """With n_jobs=1 there would be no worker at all, and the tasks would get the script's seeds."""

    def making(original: Any, /, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("return_as") == "generator_unordered":
            kwargs["return_as"] = "generator"
        original(*args, **kwargs)

    def starting(original: Any, _: int, /, *args: Any, **kwargs: Any) -> Any:
        return original(1, *args, **kwargs)

    patching.around(joblib.Parallel, "__init__", making)
    patching.around(joblib, "_parallel_backends.get_memmapping_executor", starting)


def _adapt_asyncio(asyncio: Any) -> None:
    def at_once(_: Any, loop: Any, executor: Any, function: Any, /, *args: Any) -> Any:
        """Its task goes on once those that were ready before it have had their turn."""
        future = loop.create_future()

        def settle(how: Any, outcome: Any) -> None:
            if not future.cancelled():
                how(outcome)

        try:
            result = executor.submit(function, *args).result() if executor else function(*args)
            loop.call_soon(settle, future.set_result, result)
        except Exception as error:
            loop.call_soon(settle, future.set_exception, error)
        return future

    def sleeping(original: Any, /, delay: float, result: Any = None) -> Any:
        return original(0 if sites.is_called_by_user() else delay, result)

    def in_order(_: Any, /, fs: Any, timeout: float | None = None) -> Iterator[Any]:
        return iter([asyncio.ensure_future(each) for each in fs])

    patching.around(asyncio.BaseEventLoop, "run_in_executor", _for_user(at_once))
    patching.around(asyncio, "sleep", sleeping)
    patching.around(asyncio, "as_completed", _for_user(in_order))


def _for_user(call: Any) -> Any:
    def choosing(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if sites.user_line() is None:
            return original(*args, **kwargs)
        return call(original, *args, **kwargs)

    return choosing


def install(_: Ordered) -> None:
    tasks.install()
    imports.when_imported("joblib", _adapt_joblib)
    imports.when_imported("asyncio", _adapt_asyncio)
    turns.install()
    imports.when_imported("multiprocessing.pool", _adapt_pool)
    imports.when_imported("concurrent.futures", _adapt_futures)
    imports.when_imported("concurrent.futures.process", _adapt_process_executor)
