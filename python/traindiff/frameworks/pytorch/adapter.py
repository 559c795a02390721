"""The adapter for PyTorch."""

from __future__ import annotations

from typing import Any

from traindiff.core import settings
from traindiff.frameworks.pytorch import randomness, switches
from traindiff.observe import activity


def install(torch: Any) -> None:
    switches.apply()
    randomness.install()
    # These need PyTorch's private names, of which a run that is only launched should not warn.
    if settings.RECORDING:
        from traindiff.frameworks.pytorch import distributed, hooks, tuning

        activity.has_started["cuda"] = lambda: bool(torch.cuda._initialized)
        switches.watch_script()
        hooks.install()
        distributed.install()
        tuning.install()
    if settings.REQUESTS:
        from traindiff.frameworks.pytorch import interventions

        interventions.install()
