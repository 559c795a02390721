"""Seeds and watches TensorFlow's global seed."""

from __future__ import annotations

from typing import Any

from traindiff.core import generators, patching, settings


class _Draws:
    """TensorFlow keeps no state to read: each random op asks for its seeds, and that is counted."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._count = 0

    def count(self, op_seed: Any) -> None:
        self._count += op_seed is None

    def restart(self, *_: Any, **__: Any) -> None:
        self._count = 0

    def fingerprint(self) -> int:
        seed = self._context.global_seed()
        # Without a seed, an op takes one from the system.
        return hash((self._count, settings.STARTED_NS if seed is None else int(seed)))


def install(tf: Any) -> None:
    from tensorflow.python.eager import context
    from tensorflow.python.framework import random_seed

    draws = _Draws(context)
    generator = generators.add("tensorflow", tf.random.set_seed, draws.fingerprint)
    if not settings.RECORDING:
        return
    patching.before(random_seed, "get_seed", draws.count)
    for owner, function in ((tf.random, "set_seed"), (tf.compat.v1, "set_random_seed")):
        patching.before(owner, function, draws.restart)
        generator.watch_seeding(owner, function)
