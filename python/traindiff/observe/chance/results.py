"""The order in which pools deliver results that were asked for as they come."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from traindiff.core import imports, patching, sites, tape
from traindiff.observe.chance import tasks


class Arrivals:
    """Passes numbered results on in the order of the tape, or else as they come."""

    def __init__(self, detail: str) -> None:
        self._stream = tape.stream("results", detail, sites.caller())
        self._early: dict[int, Any] = {}

    def __len__(self) -> int:
        """Of those that have come early."""
        return len(self._early)

    def add(self, number: int, result: Any) -> None:
        self._early[number] = result

    def take(self, is_complete: bool = False) -> tuple[int, Any] | None:
        """The next, if it has come. Once all `is_complete`, none is waited for any longer."""
        given = self._stream.upcoming()
        number = None if given is None else int(given)
        if number not in self._early and (given is None or is_complete):
            number = next(iter(self._early), None)
        if number is None or number not in self._early:
            return None
        self._stream.note(number)
        return number, self._early.pop(number)


def _adapt_futures(futures: Any) -> None:
    def in_order(arrivals: Arrivals, completing: Any, numbers: dict[Any, int]) -> Iterator[Any]:
        for future in completing:
            arrivals.add(numbers.pop(future), future)
            del future  # Its result may be large, and the script may have let go of it.
            while (ready := [arrivals.take(is_complete=not numbers)])[0] is not None:
                yield ready.pop()[1]  # type: ignore[index]

    def completing(original: Any, /, fs: Any, timeout: float | None = None) -> Any:
        if sites.user_line() is None:
            return original(fs, timeout)
        numbers = {future: place for place, future in enumerate(tasks.by_submission(fs))}
        return in_order(Arrivals("as_completed"), original(list(numbers), timeout), numbers)

    def waiting(
        original: Any, /, fs: Any, timeout: float | None = None, return_when: str = "ALL_COMPLETED"
    ) -> Any:
        if return_when != futures.FIRST_COMPLETED or not sites.is_called_by_user():
            return original(fs, timeout, return_when)
        fs, stream = tasks.by_submission(fs), tape.stream("results", "wait", sites.caller())
        places = [int(place) for place in (stream.upcoming() or "").split()]
        if places and max(places) < len(fs):
            result = original([fs[place] for place in places])
            result = result._replace(not_done=set(fs) - result.done)
        else:
            result = original(fs, timeout, return_when)
        stream.note(" ".join(str(place) for place, it in enumerate(fs) if it in result.done))
        return result

    patching.around(futures, "as_completed", completing)
    patching.around(futures, "wait", waiting)


def _adapt_pool(pool: Any) -> None:
    def made(iterator: Any, *_: Any) -> None:
        if sites.user_line() is not None:
            iterator._traindiff_arrivals = Arrivals("imap_unordered")
            iterator._traindiff_count = 0

    def arriving(original: Any, iterator: Any, number: int, result: Any) -> None:
        arrivals = getattr(iterator, "_traindiff_arrivals", None)
        if arrivals is None:
            return original(iterator, number, result)  # type: ignore[no-any-return]
        arrivals.add(number, result)
        iterator._traindiff_count += 1
        while (ready := arrivals.take(iterator._traindiff_count == iterator._length)) is not None:
            original(iterator, *ready)

    patching.before(pool.IMapUnorderedIterator, "__init__", made)
    patching.around(pool.IMapUnorderedIterator, "_set", arriving)


def install() -> None:
    imports.when_imported("concurrent.futures", _adapt_futures)
    imports.when_imported("multiprocessing.pool", _adapt_pool)
