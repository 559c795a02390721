"""The adapter for JAX. It wraps JAX's transformations and leaves compiled programs untouched."""

from __future__ import annotations

from typing import Any


def install(jax: Any) -> None:
    from traindiff.jax import transforms

    transforms.install()
