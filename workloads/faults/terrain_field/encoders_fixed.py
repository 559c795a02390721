"""Coordinate encoders."""

import numpy as np
from scipy import stats

BANDS = 16


def frequencies(scale):
    return stats.norm(scale=scale).rvs(size=(2, BANDS), random_state=31)


DEFAULT_BASIS = frequencies(1.5)


def fourier(points, basis=DEFAULT_BASIS):
    angles = 2 * np.pi * points @ basis
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=-1).astype(np.float32)
