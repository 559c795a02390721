"""Notes what Inductor and TunableOp choose by timing."""

from __future__ import annotations

import math
import os
from typing import Any

import torch

from traindiff.core import imports, notes, patching, training
from traindiff.observe import lifecycle


def _note_template(
    name: str, input_nodes: list[Any], timings: dict[Any, float], *_: Any, **__: Any
) -> None:
    if sum(map(math.isfinite, timings.values())) > 1:
        best = min(timings, key=timings.__getitem__)
        choice = f"{best.name} {getattr(best, 'description', '')}".strip()
        problem = " ".join(str(list(node.get_size())) for node in input_nodes)
        notes.tuned(tuner="inductor", kernel=name, problem=problem, choice=choice)


def _note_launcher(launcher: Any, tuner: Any, *_: Any, **__: Any) -> None:
    kernel = tuner.inductor_meta.get("kernel_name", tuner.fn.__name__)
    problem = f"{tuner.size_hints}{' refined' if launcher else ''}"
    choice = str((launcher or tuner.launchers[0]).config)
    notes.tuned(tuner="inductor", kernel=kernel, problem=problem, choice=choice)


def _watch_templates(module: Any) -> None:
    patching.before(module, "AlgorithmSelectorCache.log_results", _note_template, optional=True)


def _watch_launchers(module: Any) -> None:
    for name in ("autotune_to_one_config", "coordinate_descent_tuning"):
        patching.after(module, f"CachingAutotuner.{name}", _note_launcher, optional=True)


def _note_tunable_ops() -> None:
    tunable = getattr(torch.cuda, "tunable", None)
    if tunable is None or not torch.cuda.is_initialized() or not tunable.is_enabled():
        return
    if tunable.tuning_is_enabled():
        notes.kernel_cache()
        notes.log_file(path=os.path.realpath(tunable.get_filename()))  # It holds timings.
        for kernel, problem, choice, _ in tunable.get_results():
            notes.tuned(tuner="tunableop", kernel=kernel, problem=problem, choice=choice)


def install() -> None:
    imports.when_imported("torch._inductor.select_algorithm", _watch_templates)
    imports.when_imported("torch._inductor.runtime.triton_heuristics", _watch_launchers)
    lifecycle.when_ending.append(lambda: training.in_passing(_note_tunable_ops))
