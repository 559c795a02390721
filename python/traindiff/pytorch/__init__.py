"""The adapter for PyTorch."""

from __future__ import annotations

from typing import Any

from traindiff import settings
from traindiff.pytorch import randomness, switches


def install(torch: Any) -> None:
    switches.apply()
    randomness.install()
    if settings.RECORDING:
        from traindiff.pytorch import distributed, hooks

        switches.watch_script()
        hooks.install()
        distributed.install()
