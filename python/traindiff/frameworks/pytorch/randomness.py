"""Seeds and watches PyTorch's global generators."""

from __future__ import annotations

import functools
from typing import Any

import torch

from traindiff.core import generators, patching, recorder, settings


def _digest(generator: Any) -> int:
    state = generator.get_state()
    return recorder.digest(state.data_ptr(), state.numel())


@functools.lru_cache(maxsize=1)
def _digest_when_seeded(device: Any, seed: int) -> int:
    return _digest(torch.Generator(device).manual_seed(seed))


def _fingerprint() -> int:
    """A GPU's generator counts once it is drawn from, since merely starting CUDA draws nothing."""
    digests = [_digest(torch.default_generator)]
    if torch.cuda.is_initialized():
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        if (state := _digest(generator)) != _digest_when_seeded(
            generator.device, generator.initial_seed()
        ):
            digests.append(state)
    return hash(tuple(digests))


def install() -> None:
    generator = generators.add("torch", torch.manual_seed, _fingerprint)
    if not settings.RECORDING:
        return
    for owner in (torch, torch.random):
        generator.watch_seeding(owner, "manual_seed")
        patching.before(owner, "seed", lambda: generators.note_entropy("torch.seed()"))
