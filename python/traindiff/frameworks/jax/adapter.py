"""The adapter for JAX. It wraps JAX's transformations and leaves compiled programs untouched."""

from __future__ import annotations

import sys
from typing import Any

from traindiff.core import generators, requests, settings
from traindiff.core.request_types import Statements
from traindiff.frameworks.jax import arrays, forward, transforms, trees
from traindiff.interventions import checksums
from traindiff.observe import activity


def _has_backend() -> bool:
    return bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


def _array_bytes(array: Any) -> bytes:
    return b"" if trees.is_traced(array) else checksums.array_bytes(arrays.on_host(array))


def install(jax: Any) -> None:
    if not settings.RECORDING:
        return
    transforms.install()
    forward.install()
    generators.overlook_draws()  # Importing JAX draws from NumPy's.
    activity.has_started["xla"] = _has_backend
    if requests.has(Statements):
        checksums.readers[jax.Array] = _array_bytes
