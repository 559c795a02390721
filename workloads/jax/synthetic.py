"""Synthetic data from a counter, equal bit for bit to that of libtorch/synthetic.hpp."""

import math

import numpy as np


def _mix(x: np.ndarray) -> np.ndarray:
    """One round of SplitMix64."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


class Synthetic:
    """The draws of one batch. Each depends on how many values were drawn before it."""

    def __init__(self, seed: int, step: int) -> None:
        self._counter = _mix(_mix(np.array([seed], np.uint64)) + np.uint64(step))

    def _bits(self, shape: tuple[int, ...]) -> np.ndarray:
        """24 bits for each value, which a float32 holds exactly."""
        count = math.prod(shape)
        bits = _mix(self._counter + np.arange(count, dtype=np.uint64)) >> np.uint64(40)
        self._counter += np.uint64(count)
        return bits.astype(np.int32).reshape(shape)

    def uniform(self, *shape: int) -> np.ndarray:
        """In [-2, 2), so that the variance is near 1."""
        return self._bits(shape).astype(np.float32) / 2**22 - 2

    def integers(self, low: int, high: int, *shape: int) -> np.ndarray:
        """In [low, high)."""
        return self._bits(shape) % (high - low) + low

    def mask(self, shortest: int, size: int, length: int) -> np.ndarray:
        """True at the start of each row, for `shortest` to `length` places."""
        return np.arange(length) < self.integers(shortest, length + 1, size, 1)
