"""Sets the agent up in a Python process that the launcher has started."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from traindiff.core import (
    environment,
    framework_names,
    generators,
    imports,
    recorder,
    request_types,
    requests,
    settings,
    training,
)
from traindiff.observe import (
    activity,
    kernel_caches,
    lifecycle,
    package_uses,
    shipped_code,
    software,
)
from traindiff.observe.chance import clock, entropy, hashes, ids, listings, results, tasks

_watched: set[str] = set()


def _adapt(folder: str, framework: Any) -> None:
    """Marks ask for it a second time, and two sets of hooks would count each step twice."""
    if folder in _watched:
        return
    if settings.RECORDING:
        _watched.add(folder)
    importlib.import_module(f"traindiff.frameworks.{folder}.adapter").install(framework)


def _adapt_frameworks() -> None:
    training.when_training_starts.append(software.note)
    training.when_step_ends.append(package_uses.add_loaded)
    generators.install()
    for module, folder in framework_names.ADAPTERS.items():
        imports.when_imported(module, functools.partial(_adapt, folder), essential=True)


def _apply_requests() -> None:
    """A run without the change that it was to try would mislead the experiment, so it fails."""
    for word in requests.UNKNOWN:
        recorder.fail(
            f"traindiff's Python hooks do not know the request '{word}'; reinstall traindiff"
        )
    for name, (request_type, _, module) in request_types.BY_NAME.items():
        request = requests.last(request_type)
        if module is None or request is None:
            continue
        try:
            importlib.import_module(f"traindiff.interventions.{module}").install(request)
        except Exception as error:
            recorder.fail(f"traindiff could not set up the experiment '{name}': {error!r}")


def _study_passes() -> None:
    if (rows := requests.last(request_types.Rows)) is not None:
        from traindiff.passes import calls
        from traindiff.passes.rows import Varying

        calls.study = Varying(rows)
    elif (passes := requests.last(request_types.Passes)) is not None:
        from traindiff.passes import calls
        from traindiff.passes.comparing import Comparing

        calls.study = Comparing(passes, requests.last(request_types.Jitter))


def start_without_launcher() -> None:
    """For marked trainings. It watches the frameworks, and sets no seed or switch."""
    settings.RECORDING = "marks"
    settings.STARTED_LATE = True
    seed, settings.SEED = settings.SEED, None  # `traindiff run` has applied it once already.
    entropy.install()
    _adapt_frameworks()
    settings.SEED = seed


def _watch_chance() -> None:
    """First of all, so that every other patch sees the values that the script gets."""
    hashes.note_salt()
    for source in (clock, entropy, ids, listings, tasks, results):
        source.install()


def start() -> None:
    environment.install()
    if settings.RECORDING:
        _watch_chance()
        lifecycle.install()
        activity.install()
        kernel_caches.install()
        shipped_code.install()
    _adapt_frameworks()
    _apply_requests()
    _study_passes()
