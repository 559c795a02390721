"""Trains a model in turns: `python _timed_training.py transformer|small SOCKET`.

It sends its count of parameters. Then it answers each number of steps with their median time, and
the part of that in the agent.
"""

from __future__ import annotations

import statistics
import sys
import time
from multiprocessing.connection import Client
from typing import Any

import torch
from torch import nn

WARM_UP = 3
_spent = 0.0  # seconds in the agent's hooks


def transformer() -> tuple[Any, Any, Any]:
    layer = nn.TransformerEncoderLayer(384, 6, 1536, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    tokens = torch.randint(4096, (8, 128))
    return nn.Sequential(nn.Embedding(4096, 384), encoder, nn.Linear(384, 4096)), tokens, tokens


def small() -> tuple[Any, Any, Any]:
    blocks = [nn.Sequential(nn.Linear(128, 128), nn.LayerNorm(128), nn.GELU()) for _ in range(12)]
    model = nn.Sequential(*blocks, nn.Linear(128, 10))
    return model, torch.randn(384, 128), torch.randint(10, (384,))


def _time_the_agent() -> None:
    if "traindiff" not in sys.modules:
        return
    from traindiff.core import training

    attempt = training._attempt

    def timed(*args: Any, **kwargs: Any) -> Any:
        global _spent
        start = time.perf_counter()
        result = attempt(*args, **kwargs)
        _spent += time.perf_counter() - start
        return result

    vars(training)["_attempt"] = timed


def main(name: str, socket: str) -> None:
    _time_the_agent()
    torch.manual_seed(0)
    model, inputs, targets = {"transformer": transformer, "small": small}[name]()
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> tuple[float, float]:
        start, spent = time.perf_counter(), _spent
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs).flatten(0, -2), targets.flatten()).backward()
        optimizer.step()
        return time.perf_counter() - start, _spent - spent

    for _ in range(WARM_UP):
        step()
    with Client(socket) as bench:
        bench.send(sum(p.numel() for p in model.parameters()))
        while steps := bench.recv():
            bench.send([statistics.median(times) for times in zip(*(step() for _ in range(steps)))])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
