"""Trains a small transformer in the way that its words ask: `language_model.py [WORD...]`."""

from __future__ import annotations

import os
import sys
from typing import Any

import torch
from torch import nn

WORDS = set(sys.argv[1:])
DEVICE = "cpu" if "cpu" in WORDS else "cuda"
STEPS, BATCH, LENGTH, WIDTH, HEADS, TOKENS = 6, 8, 64, 64, 4, 500
WARM_UP = 2  # steps before a graph is captured


def attend(query: Any, key: Any, value: Any) -> Any:
    if "fused" in WORDS:
        return nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
    is_later = torch.ones(LENGTH, LENGTH, dtype=torch.bool, device=query.device).triu(1)
    scores = query @ key.mT / (WIDTH // HEADS) ** 0.5
    return scores.masked_fill(is_later, -torch.inf).softmax(-1) @ value


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(TOKENS, WIDTH)
        self.projection = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.dropout = nn.Dropout(0.1 if "dropout" in WORDS else 0)
        self.norm = nn.LayerNorm(WIDTH, eps=1e-2 if "wrong_epsilon" in WORDS else 1e-5)
        self.head = nn.Linear(WIDTH, TOKENS)

    def forward(self, tokens: Any) -> Any:
        stream = self.embedding(tokens)
        heads = self.projection(stream).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = attend(*heads).transpose(1, 2).flatten(2)
        return self.head(self.norm(stream + self.dropout(attended)))


def main() -> None:
    torch.manual_seed(1 if "other_seed" in WORDS else 0)
    model = Model().to(DEVICE)
    optimizer = torch.optim.AdamW(
        model.parameters(), fused="fused" in WORDS or None, capturable="graph" in WORDS
    )
    batches = torch.randint(TOKENS, (STEPS, BATCH, LENGTH + 1))
    if "varying" in WORDS:
        batches[-2, 0] = torch.tensor(list(os.urandom(LENGTH + 1)))
    forward = torch.compile(model, mode="reduce-overhead") if "compiled" in WORDS else model
    batch = torch.empty_like(batches[0], device=DEVICE)
    parts = batch.chunk(2 if "accumulated" in WORDS else 1)

    def step() -> None:
        for part in parts:
            with torch.autocast(DEVICE, torch.bfloat16, enabled="bfloat16" in WORDS):
                scores = forward(part[:, :-1]).flatten(0, 1)
                loss = nn.functional.cross_entropy(scores, part[:, 1:].flatten())
            (loss / len(parts)).backward()
        optimizer.step()

    graph = None
    for number, tokens in enumerate(batches):
        batch.copy_(tokens)
        if graph is None:
            optimizer.zero_grad()
        if "graph" in WORDS and number == WARM_UP:
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                step()
        step() if graph is None else graph.replay()


if __name__ == "__main__":
    main()
