"""The adapter for TensorFlow, and for Keras 3 on any of its backends."""

from __future__ import annotations

from typing import Any

from traindiff import settings


def install(tf: Any) -> None:
    from traindiff.tensorflow import randomness

    randomness.install(tf)
    if settings.RECORDING:
        from traindiff.tensorflow import hooks

        hooks.install(tf)


def install_keras(keras: Any) -> None:
    if int(keras.__version__.partition(".")[0]) >= 3:
        from traindiff.tensorflow import keras_hooks

        keras_hooks.install(keras)
