"""Seeds and watches PyTorch's global generators."""

from __future__ import annotations

import torch

from traindiff.core import generators, patching, recorder, settings


def _fingerprint() -> int:
    states = [torch.default_generator.get_state()]
    if torch.cuda.is_initialized():
        states.append(torch.cuda.default_generators[torch.cuda.current_device()].get_state())
    return hash(tuple(recorder.digest(state.data_ptr(), state.numel()) for state in states))


def install() -> None:
    generator = generators.add("torch", torch.manual_seed, _fingerprint)
    if not settings.RECORDING:
        return
    for owner in (torch, torch.random):
        generator.watch_seeding(owner, "manual_seed")
        patching.before(owner, "seed", lambda: generators.note_entropy("torch.seed()"))
