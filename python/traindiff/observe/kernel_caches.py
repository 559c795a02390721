"""Notes the use of caches of compiled kernels, and what Triton chooses by timing."""

from __future__ import annotations

import os
import sys
from typing import Any

from traindiff.core import imports, notes, patching
from traindiff.observe import activity, lifecycle

VARIABLES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
# Parts of the paths that they have by default.
_USUAL = (f"{os.sep}torchinductor_", os.path.join(os.sep, ".triton", "cache", ""))


def _on_open(path: Any) -> None:
    if "torch._inductor.codecache" not in sys.modules and "triton" not in sys.modules:
        return
    folders = [os.path.abspath(os.environ[name]) for name in VARIABLES if os.environ.get(name)]
    if isinstance(path, (str, os.PathLike)):
        text = os.fspath(path)
        if any(part in text for part in _USUAL) or os.path.abspath(text).startswith(tuple(folders)):
            notes.kernel_cache()
            activity.when_opening.remove(_on_open)


def _note_jaxs_cache() -> None:
    if getattr(sys.modules.get("jax._src.compilation_cache"), "_cache", None) is not None:
        notes.kernel_cache()


def _kernel_name(kernel: Any) -> str:
    """Autotuners, heuristics and compilers wrap one another."""
    while hasattr(kernel, "fn"):
        kernel = kernel.fn
    return str(getattr(kernel, "__name__", type(kernel).__name__))


def _adapt_triton(autotuner: Any) -> None:
    def running(original: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        known = len(tuner.cache)
        result = original(tuner, *args, **kwargs)
        for problem in list(tuner.cache)[known:] if len(tuner.cache) > known else ():
            choice = str(tuner.cache[problem])
            notes.tuned(
                tuner="triton", kernel=_kernel_name(tuner), problem=str(problem), choice=choice
            )
        return result

    patching.around(autotuner, "Autotuner.run", running)


def install() -> None:
    activity.when_opening.append(_on_open)
    lifecycle.when_ending.append(_note_jaxs_cache)
    imports.when_imported("triton.runtime.autotuner", _adapt_triton)
