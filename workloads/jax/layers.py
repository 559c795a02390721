"""Parts that several workloads use."""

import functools

import numpy as np
from flax import linen as nn

xavier = nn.initializers.xavier_uniform()
XavierDense = functools.partial(nn.Dense, kernel_init=xavier)


def sinusoids(positions: np.ndarray, width: int) -> np.ndarray:
    """A row of `width` for each position: the sines, then the cosines."""
    half = width // 2
    angles = np.outer(positions, 10000.0 ** (-np.arange(half) / (half - 1)))
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)
