"""Tells the user of something that costs a feature, but leaves the recording sound."""

from __future__ import annotations

import sys

from traindiff.core import notes, settings


def warn(text: str) -> None:
    if settings.RECORDING:
        notes.warning(text)
    else:
        print(f"traindiff: {text}", file=sys.stderr)
