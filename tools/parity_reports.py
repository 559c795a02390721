"""Runs `traindiff compare --copy-init` for the scorecards."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from fault_cases import Report, report_of

# XLA's compiler takes most of each launch, and its optimisations most of that.
_QUICK_XLA = "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0"


def compare(a: str, b: str, *options: str) -> Report:
    os.environ.setdefault("XLA_FLAGS", _QUICK_XLA)
    if cache := os.environ.get("TRAINDIFF_DEV_CACHE"):
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", f"{cache}/jax")
    with tempfile.TemporaryDirectory() as scratch:
        return report_of(("compare", "--copy-init", *options, a, b), Path(scratch))
