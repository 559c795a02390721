"""Sets the agent up in a Python process that the launcher has started."""

from __future__ import annotations

from typing import Any

from traindiff import generators, imports, settings


def _adapt_pytorch(torch: Any) -> None:
    from traindiff import pytorch

    pytorch.install(torch)


def _adapt_jax(jax: Any) -> None:
    from traindiff import jax as adapter

    adapter.install(jax)
    generators.overlook_draws()  # Importing JAX draws from NumPy's.


def _adapt_tensorflow(tf: Any) -> None:
    from traindiff import tensorflow

    tensorflow.install(tf)


def _adapt_keras(keras: Any) -> None:
    from traindiff import tensorflow

    tensorflow.install_keras(keras)


def _adapt_frameworks() -> None:
    generators.install()
    imports.when_imported("torch", _adapt_pytorch, essential=True)
    imports.when_imported("tensorflow", _adapt_tensorflow, essential=True)
    if settings.RECORDING:
        imports.when_imported("jax", _adapt_jax, essential=True)
        imports.when_imported("keras", _adapt_keras, essential=True)


def start_without_launcher() -> None:
    """For marked trainings. It watches the frameworks, and sets no seed or switch."""
    settings.RECORDING = "marks"
    settings.STARTED_LATE = True
    seed, settings.SEED = settings.SEED, None  # `traindiff run` has applied it once already.
    _adapt_frameworks()
    settings.SEED = seed


def start() -> None:
    if settings.RECORDING:
        from traindiff import activity, lifecycle

        lifecycle.install()
        activity.install()
    _adapt_frameworks()
    if settings.INTERVENTIONS:
        from traindiff import interventions

        interventions.install(settings.INTERVENTIONS)
