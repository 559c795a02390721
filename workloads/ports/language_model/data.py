"""Token sequences in which each token is a little above the one before."""

from collections.abc import Iterator

import numpy as np

VOCAB = 50
CONTEXT = 12


def batches(steps: int, size: int = 8) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    for _ in range(steps):
        start = rng.integers(VOCAB, size=(size, 1))
        tokens = (start + rng.integers(1, 4, size=(size, CONTEXT + 1)).cumsum(axis=1)) % VOCAB
        yield tokens[:, :-1], tokens[:, 1:]
