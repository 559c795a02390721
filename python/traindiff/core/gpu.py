"""Has the recorder hash arrays in CUDA memory, where they are."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import NoReturn

from traindiff.core import problems, recorder

# Address, stream, element size, number of axes, then the shape, and the strides in elements.
Description = tuple[int, ...]

LEGACY_STREAM = 1  # CUDA's own name for the default stream; 0 would mean that it is unknown


def is_readable(address: int) -> bool:
    """False for other makers' GPUs, which frameworks call "cuda" and "gpu" too."""
    return bool(recorder.library().traindiff_agent_is_cuda_address(address))


def warn_of_copies(why: str) -> None:
    problems.warn(f"GPU tensors are copied to the host to be hashed, which is slower: {why}")


def has_driver_started() -> bool:
    """Whether anything has called cuInit, as even `torch.cuda.is_available()` does."""
    return bool(recorder.library().traindiff_agent_cuda_started())


def _raise_last_error() -> NoReturn:
    reason = recorder.library().traindiff_last_error() or b"the digest kernel failed"
    raise RuntimeError(reason.decode(errors="replace"))


def _words(descriptions: Sequence[Description]) -> array[int]:
    return array("q", [word for description in descriptions for word in description])


def digests(descriptions: Sequence[Description]) -> Sequence[int]:
    """What `recorder.digest` would give for each array's row-major bytes. It waits for them."""
    words, halves = _words(descriptions), array("Q", bytes(8 * len(descriptions)))
    if descriptions:
        read = recorder.library().traindiff_agent_digests_on_device
        if read(words.buffer_info()[0], len(halves), halves.buffer_info()[0]) < 0:
            _raise_last_error()
    return halves


class DueDigests:
    """The same, put into the arrays' streams without waiting."""

    def __init__(self, descriptions: Sequence[Description]) -> None:
        self._halves = array("Q", bytes(8 * len(descriptions)))
        self._end = recorder.library().traindiff_agent_end_digests
        self._ticket = None
        words = _words(descriptions)
        self._ticket = recorder.library().traindiff_agent_begin_digests(
            words.buffer_info()[0], len(descriptions)
        )
        if self._ticket is None:
            _raise_last_error()

    def result(self) -> Sequence[int] | None:
        """It waits, unless something else has since. None if the kernel has failed meanwhile."""
        ticket, self._ticket = self._ticket, None
        return self._halves if self._end(ticket, self._halves.buffer_info()[0]) >= 0 else None

    def __del__(self) -> None:
        if self._ticket is not None:
            self._end(self._ticket, None)
