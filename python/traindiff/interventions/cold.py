"""Gives the run empty caches of compiled and tuned kernels, as a new machine would."""

from __future__ import annotations

import os

from traindiff.core import environment, notes, settings
from traindiff.core.request_types import Cold
from traindiff.observe import kernel_caches


def install(_: Cold) -> None:
    folder = os.path.join(settings.SCRATCH, "caches")
    os.makedirs(folder, exist_ok=True)
    for name in kernel_caches.VARIABLES:
        environment.hold(name, os.path.join(folder, name))
    # A script names JAX's folder in a call, so that cache is turned off.
    environment.hold("JAX_ENABLE_COMPILATION_CACHE", "false")
    if os.environ.get("PYTORCH_TUNABLEOP_TUNING") != "0":  # Or else its file is a fixed input.
        environment.hold("PYTORCH_TUNABLEOP_FILENAME", os.path.join(folder, "tunableop.csv"))
    notes.cold_start()
