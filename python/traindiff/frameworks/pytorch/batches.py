"""Fingerprints what each step was trained on, as evidence."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from traindiff.core import notes, recorder, sites
from traindiff.core.snapshot import Due, Snapshot
from traindiff.frameworks.pytorch import cuda, graphs, private, tensors

_MOST_DUE = 4096  # for passes that no update follows


def _fingerprint(value: Any) -> Due | None:
    found = [t for _, t in tensors.within(value) if type(t) in tensors.PLAIN_TYPES]
    if not found or private.is_transforming() or private.is_tracing():
        return None
    return tensors.due_fingerprint(found)


def _chained(batches: list[Due]) -> int | None:
    chain = 0
    for due in batches:
        if (fingerprint := due()) is None:
            return None
        chain = hash((chain, fingerprint))
    return chain


def _known(fingerprint: int | None) -> Due:
    return lambda: fingerprint


class Batches:
    """Sees a loader's last batch before each backward pass, and the first input of a model."""

    def __init__(self, before_first_input: Callable[[], None]) -> None:
        self._before_first_input: Callable[[], None] | None = before_first_input
        self._latest: dict[str, Due] = {}
        self._trained_on: dict[str, list[Due]] = {}
        self._loader_line: sites.Line | None = None
        self._hook: Any = None
        self._may_hook = True

    def on_loader_batch(self, batch: Any) -> None:
        fingerprint = None if cuda.is_capturing() else _fingerprint(batch)
        if fingerprint is not None:
            self._latest["loader"] = fingerprint
            self._loader_line = sites.user_line()

    def on_replayed_input(self, inputs: Any) -> None:
        if (fingerprint := _fingerprint(inputs)) is not None:
            self._latest["input"] = fingerprint

    def await_input(self) -> None:
        """The hook is there only until the first module is called, so the others run as fast."""
        if self._may_hook and self._hook is None:
            self._hook = torch.nn.modules.module.register_module_forward_pre_hook(self._on_forward)

    def stop_awaiting(self, for_good: bool = False) -> None:
        self._may_hook &= not for_good
        if self._hook is not None:
            self._hook.remove()
            self._hook = None

    def _on_forward(self, module: Any, inputs: tuple[Any, ...]) -> None:
        if private.is_compiling() or not torch.is_grad_enabled():
            return
        if cuda.is_capturing():
            return graphs.add_input(inputs)
        try:
            fingerprint = _fingerprint(inputs)
            if self._before_first_input is not None:
                self._before_first_input()
                self._before_first_input = None
        except Exception:  # Inputs that cannot be read cost only this evidence.
            return self.stop_awaiting(for_good=True)
        if fingerprint is not None:
            self._latest["input"] = fingerprint
            self.stop_awaiting()

    def mark_as_trained_on(self) -> None:
        if "loader" in self._latest and not self._trained_on:
            notes.loader(at=self._loader_line)
        for name, fingerprint in self._latest.items():
            batches = self._trained_on.setdefault(name, [])
            if len(batches) == _MOST_DUE:
                batches[:] = [_known(_chained(batches))]
            batches.append(fingerprint)
        self._latest.clear()

    def add_evidence(self, snapshot: Snapshot) -> None:
        for name, batches in self._trained_on.items():
            snapshot.add_due_evidence(name, recorder.BATCH, functools.partial(_chained, batches))
        self._trained_on.clear()
