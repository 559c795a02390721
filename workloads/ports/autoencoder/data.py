"""Grey 16x16 pictures of one soft spot each."""

from collections.abc import Iterator

import numpy as np


def batches(steps: int, size: int = 16) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[:16, :16]
    for _ in range(steps):
        y, x = rng.uniform(3, 13, size=(2, size, 1, 1))
        spots = np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 12)
        yield (spots + rng.normal(0, 0.05, spots.shape)).astype(np.float32)
