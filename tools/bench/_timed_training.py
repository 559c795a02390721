"""Trains a model in turns: `python _timed_training.py transformer|small|billion SOCKET`.

It sends its count of parameters. Then it answers each number of steps with their median time, and
the part of that in the agent. It answers 0 with the time of a bare read of as much state.
"""

from __future__ import annotations

import contextlib
import inspect
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Client
from typing import Any

import torch
from torch import nn

WARM_UP = 3
# The agent watches the clock too, which would charge the recorded side for this stopwatch.
now: Callable[[], float] = inspect.unwrap(time.perf_counter)
spent = 0.0  # seconds in the agent's hooks


def transformer() -> tuple[Any, Any, Any]:
    layer = nn.TransformerEncoderLayer(384, 6, 1536, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    tokens = torch.randint(4096, (8, 128))
    return nn.Sequential(nn.Embedding(4096, 384), encoder, nn.Linear(384, 4096)), tokens, tokens


def small() -> tuple[Any, Any, Any]:
    blocks = [nn.Sequential(nn.Linear(128, 128), nn.LayerNorm(128), nn.GELU()) for _ in range(12)]
    model = nn.Sequential(*blocks, nn.Linear(128, 10))
    return model, torch.randn(384, 128), torch.randint(10, (384,))


def billion() -> tuple[Any, Any, Any]:
    """On a GPU, with the 65,536 tokens a step that each of eight would have."""
    with torch.device("cuda"):
        layer = nn.TransformerEncoderLayer(
            2048, 16, 8192, dropout=0.0, batch_first=True, norm_first=True
        )
        encoder = nn.TransformerEncoder(layer, 18, enable_nested_tensor=False)
        tokens = torch.randint(32_000, (16, 2, 2048))
        return (
            nn.Sequential(nn.Embedding(32_000, 2048), encoder, nn.Linear(2048, 32_000)),
            tokens,
            tokens,
        )


def bare_read(parameters: int) -> float:
    """With their gradients and two moments."""
    state, times = torch.ones(4 * parameters), []
    for _ in range(9):
        start = now()
        state.sum().item()
        times.append(now() - start)
    return statistics.median(times)


def time_the_agent() -> None:
    if "traindiff" not in sys.modules:
        return
    from traindiff.core import training

    attempt = training._attempt

    def timed(*args: Any, **kwargs: Any) -> Any:
        global spent
        start = now()
        result = attempt(*args, **kwargs)
        spent += now() - start
        return result

    vars(training)["_attempt"] = timed


def main(name: str, socket: str) -> None:
    time_the_agent()
    torch.manual_seed(0)
    model, inputs, targets = {"transformer": transformer, "small": small, "billion": billion}[
        name
    ]()
    is_on_gpu = inputs.is_cuda
    optimizer = torch.optim.AdamW(model.parameters(), fused=is_on_gpu or None)
    batches = list(zip(inputs, targets)) if is_on_gpu else [(inputs, targets)]
    precision = torch.autocast("cuda", torch.bfloat16) if is_on_gpu else contextlib.nullcontext()

    def step() -> tuple[float, float]:
        start, before = now(), spent
        optimizer.zero_grad()
        for x, y in batches:
            with precision:
                loss = nn.functional.cross_entropy(model(x).flatten(0, -2), y.flatten())
            loss.backward()
        optimizer.step()
        return now() - start, spent - before

    def turn(steps: int) -> list[float]:
        start = now()
        medians = [statistics.median(times) for times in zip(*(step() for _ in range(steps)))]
        if is_on_gpu:  # A plain run is ahead of its device, so only a whole turn can be timed.
            torch.cuda.synchronize()
            medians[0] = (now() - start) / steps
        return medians

    parameters = sum(parameter.numel() for parameter in model.parameters())
    turn(WARM_UP)
    with Client(socket) as bench:
        bench.send(parameters)
        while steps := bench.recv():
            bench.send(turn(steps))
        bench.send(0.0 if is_on_gpu else bare_read(parameters))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
