"""Seeds and watches PyTorch's global generators."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import torch

from traindiff.core import generators, patching, recorder, requests, settings, tape
from traindiff.core.request_types import Entropy
from traindiff.observe.chance import entropy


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


def _exchange_seed(generator: Any, stream: tape.Stream) -> None:
    own = generator.initial_seed()
    if (seed := stream.exchange(own)) != own:
        generator.manual_seed(seed)


def _exchange_seeds(stream: tape.Stream) -> None:
    """Each GPU's generator takes its own when CUDA starts, before any that the script has set."""

    def on_gpus() -> None:
        for generator in torch.cuda.default_generators:
            _exchange_seed(generator, stream)

    _exchange_seed(torch.default_generator, stream)
    if hasattr(torch.cuda, "_lazy_call"):
        torch.cuda._lazy_call(on_gpus)


def _state() -> bytes:
    state = torch.default_generator.get_state()
    return ctypes.string_at(state.data_ptr(), state.numel())


def _set_state(state: bytes) -> None:
    torch.default_generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


def _watch_entropy() -> None:
    manual_seed = torch.manual_seed

    def seeding(set_seed: Any, _: Any, *args: Any) -> int:
        set_seed(*args, seed := entropy.seed_bits(63, "torch.seed()"))
        return seed

    for owner in (torch, torch.random):
        patching.around(owner, "seed", functools.partial(seeding, manual_seed))
    patching.around(
        torch.Generator, "seed", functools.partial(seeding, torch.Generator.manual_seed)
    )


def install() -> None:
    replaying = generators.Replaying(_exchange_seeds, _state, _set_state)
    generator = generators.add("torch", torch.manual_seed, _fingerprint, replaying)
    if settings.RECORDING or requests.has(Entropy):
        _watch_entropy()
    for owner in (torch, torch.random):
        generator.watch_seeding(owner, "manual_seed")
