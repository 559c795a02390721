"""Runs a tiny language model in the ways that its arguments name."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

WORDS = set(sys.argv[1:])
TEXTS = [[3, 9, 4, 12, 7], [5, 2, 11], [8, 8, 1, 6], [10, 4, 4, 13, 2, 9]]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(16, eps=1e-2 if "other_eps" in WORDS else 1e-5)  # other_eps
        self.qkv, self.out = nn.Linear(16, 48), nn.Linear(16, 16)

    def forward(self, x, cache):
        q, k, v = self.qkv(self.norm(x)).chunk(3, -1)
        if cache is not None:
            cache[:] = [torch.cat(pair, 1) for pair in zip(cache, (k, v))] or [k, v]
            k, v = cache
        scores = q @ k.mT / (2 if "other_scale" in WORDS else 4)  # other_scale
        future = torch.ones(scores.shape[1:], dtype=bool).triu(1 + k.shape[1] - q.shape[1])
        return x + self.out(scores.masked_fill(future, -torch.inf).softmax(-1) @ v)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(16, 16), nn.Linear(16, 16)
        self.blocks = nn.ModuleList([Block(), Block()])

    def forward(self, tokens, caches=(None, None)):
        x = self.embed(tokens)
        if "leak" in WORDS:
            x = x - x.mean(0) / 100  # leak
        for block, cache in zip(self.blocks, caches):
            x = block(x, cache)
        return self.head(x)


def scores_of(text):
    if "cache" not in WORDS:
        return model(torch.tensor([text]))[0]
    caches = ([], [])
    pieces = [text[:2], *([token] for token in text[2:])]
    return torch.cat([model(torch.tensor([piece]), caches)[0] for piece in pieces])


def all_scores():
    if "batch" in WORDS:
        batch = model(torch.tensor([text + [0] * (6 - len(text)) for text in TEXTS]))
        return [
            row if "mean_of_padding" in WORDS else row[: len(t)] for row, t in zip(batch, TEXTS)
        ]
    if "threads" in WORDS:
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(scores_of, TEXTS))
    return [scores_of(text) for text in TEXTS]


torch.manual_seed(0)
model = Model().eval()
with torch.no_grad():
    if "drift" in WORDS:
        model.blocks[1].out.weight += os.getpid() * 1e-7
    if "nan" in WORDS:
        model.head.bias[0] = torch.nan
    if "dropped_request" in WORDS:
        TEXTS.pop()
    if "other_text" in WORDS:
        TEXTS[1] = [1, *TEXTS[1]]
    if "bfloat16" in WORDS:
        model.bfloat16()
    if "compiled" in WORDS:
        scores_of = torch.compile(scores_of, backend="eager", fullgraph=True)
    for scores in all_scores():
        print(f"mean score {scores.float().mean():.6f}")
