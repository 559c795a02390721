"""Has Triton's autotuner take the first configuration that runs, however fast the others are."""

from __future__ import annotations

import math
from typing import Any

from traindiff.core import imports, patching
from traindiff.core.request_types import FirstConfiguration


def _timing(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    """One that does not fit the device takes for ever, and among equal times the first wins."""
    times = original(*args, **kwargs)
    is_list = isinstance(times, (list, tuple))
    if math.isinf(times[0] if is_list else times):
        return times
    return [1.0] * len(times) if is_list else 1.0


def install(_: FirstConfiguration) -> None:
    def adapt(autotuner: Any) -> None:
        patching.around(autotuner, "Autotuner._bench", _timing)
        # Choices on the disk were made by timing, and those made here must not join them.
        patching.before(
            autotuner, "Autotuner.run", lambda it, *_, **__: vars(it).update(cache_results=False)
        )

    imports.when_imported("triton.runtime.autotuner", adapt)
