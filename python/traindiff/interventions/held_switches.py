"""Keeps the script from undoing the switches and the thread count that an experiment has set."""

from __future__ import annotations

import functools
from typing import Any

from traindiff import imports, patching


def _adapt_pytorch(held: list[str], torch: Any) -> None:
    def ignore(*_: Any, **__: Any) -> None:
        return None

    def without_autotuning(*_: Any) -> None:
        torch.backends.cudnn.benchmark = False

    if "threads" in held:
        patching.around(torch, "set_num_threads", ignore)
    if "deterministic" in held:
        patching.around(torch, "use_deterministic_algorithms", ignore)
    if "benchmark" in held:  # It is a property, which cannot be wrapped.
        torch.nn.modules.module.register_module_forward_pre_hook(without_autotuning)


def install(held: str) -> None:
    imports.when_imported("torch", functools.partial(_adapt_pytorch, held.split(",")))
