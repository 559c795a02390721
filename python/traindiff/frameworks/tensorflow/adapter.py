"""The adapter for TensorFlow."""

from __future__ import annotations

from typing import Any

from traindiff.core import settings
from traindiff.frameworks.tensorflow import hooks, randomness


def install(tf: Any) -> None:
    randomness.install(tf)
    if settings.RECORDING:
        hooks.install(tf)
