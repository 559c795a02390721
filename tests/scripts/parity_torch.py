"""PyTorch sides of the pairs in test_compare_frameworks.py; parity_jax.py has the others."""

import sys

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


def batches(steps=4):
    random = np.random.default_rng(0)
    for _ in range(steps):
        x = random.normal(size=(16, 8)).astype(np.float32)
        yield torch.from_numpy(x), torch.from_numpy(random.integers(0, 8, 16))


def bare():
    w1, w2 = (torch.randn(8, 8).div_(3).requires_grad_() for _ in range(2))
    b1 = torch.zeros(8, requires_grad=True)
    for x, y in batches():
        F.cross_entropy(torch.tanh(x @ w1 + b1) @ w2.T, y).backward()
        with torch.no_grad():
            for tensor in (w1, b1, w2):
                tensor -= 0.1 * tensor.grad
                tensor.grad = None


class Gated(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.gate, self.up = nn.Linear(8, 12), nn.Linear(8, 12)
        self.norm = nn.LayerNorm(12)
        self.dropout = nn.Dropout(dropout)
        self.down = nn.Linear(12, 8)

    def forward(self, x):
        return self.down(self.dropout(self.norm(F.silu(self.gate(x)) * self.up(x))))


def gated(dropout="0"):
    model = Gated(float(dropout))
    model(torch.zeros(1, 8))
    nn.init.normal_(model.down.weight, std=0.5)
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 8)
    for x, y in batches():
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 100.0)
        optimizer.step()
        schedule.step()
        with torch.no_grad():
            print(F.cross_entropy(model(x), y))


def in_place(spelling):
    w, b = torch.randn(8, 8).requires_grad_(), torch.randn(8).requires_grad_()
    for x, y in batches():
        z = x @ w
        F.cross_entropy(z.add_(b) if spelling == "add_" else z + b, y).backward()
        for tensor in (w, b):
            tensor.data -= 0.1 * tensor.grad


def low_precision(rate):
    """Adam's first update is the gradient's sign."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 8)).bfloat16()
    for x, y in batches(1):
        F.cross_entropy(model(x.bfloat16()), y).backward()
        for parameter in model.parameters():
            parameter.data -= float(rate) * parameter.grad.sign()


def stacked():
    model = nn.Sequential(*(part for _ in range(3) for part in (nn.Linear(8, 8), nn.Tanh())))
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for x, y in batches():
        optimizer.zero_grad()
        for half in (slice(8), slice(8, None)):
            (F.cross_entropy(model(x[half]), y[half]) / 2).backward()
        optimizer.step()


globals()[sys.argv[1]](*sys.argv[2:])
