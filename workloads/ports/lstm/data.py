"""Word sequences of three topics, each of which favours its own words."""

from collections.abc import Iterator

import numpy as np

WORDS = 60
TOPICS = 3
LENGTH = 10


def batches(steps: int, size: int = 16) -> Iterator[dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    for _ in range(steps):
        topic = rng.integers(TOPICS, size=size)
        text = (20 * topic[:, None] + rng.integers(30, size=(size, LENGTH))) % WORDS
        yield {"text": text, "topic": topic}
