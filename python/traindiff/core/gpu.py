"""Has the recorder hash arrays in CUDA memory, where they are."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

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


def digests(descriptions: Sequence[Description]) -> Sequence[int]:
    """What `recorder.digest` would give for each array's row-major bytes."""
    if not descriptions:
        return ()
    words = array("q", [word for description in descriptions for word in description])
    halves = array("Q", bytes(8 * len(descriptions)))
    failure = recorder.library().traindiff_agent_digests_on_device(
        words.buffer_info()[0], len(descriptions), halves.buffer_info()[0]
    )
    if failure:
        raise RuntimeError(failure.decode(errors="replace"))
    return halves
