"""Noisy 16x16 colour pictures of ten patterns, channels last."""

from collections.abc import Iterator

import numpy as np


def batches(steps: int, size: int = 32) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(10, 16, 16, 3))
    for _ in range(steps):
        labels = rng.integers(10, size=size)
        images = 0.5 * patterns[labels] + rng.normal(size=(size, 16, 16, 3))
        yield images.astype(np.float32), labels
