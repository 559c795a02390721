"""Global batches of a regression task."""

from collections.abc import Iterator

import numpy as np

FEATURES = 20


def batches(steps: int, size: int = 32) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(FEATURES, 3))
    for _ in range(steps):
        x = rng.normal(size=(size, FEATURES))
        yield x.astype(np.float32), np.sin(x @ truth / 4).astype(np.float32)
