"""Generates with DistilGPT2 in turns: `python _timed_generation.py distilgpt2 SOCKET`.

It answers as _timed_training.py does, with a token for a step.
"""

from __future__ import annotations

import sys
from multiprocessing.connection import Client

import _timed_training as timing
import torch
from transformers import AutoModelForCausalLM


def main(name: str, socket: str) -> None:
    timing.time_the_agent()
    model = AutoModelForCausalLM.from_pretrained(f"distilbert/{name}")
    prompt = torch.arange(1000, 1012)[None]

    def turn(tokens: int) -> list[float]:
        start, spent = timing.now(), timing.spent
        model.generate(prompt, min_new_tokens=tokens, max_new_tokens=tokens, pad_token_id=0)
        return [(timing.now() - start) / tokens, (timing.spent - spent) / tokens]

    parameters = sum(parameter.numel() for parameter in model.parameters())
    turn(timing.WARM_UP)
    with Client(socket) as bench:
        bench.send(parameters)
        while tokens := bench.recv():
            bench.send(turn(tokens))
        bench.send(0.0)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
