"""A sum of one large term and many below its last bit, which only "in_turn" rounds away."""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
hidden, head = nn.Linear(4, 16), nn.Linear(16, 65)
model = nn.Sequential(hidden, nn.Tanh(), head, nn.Sigmoid())
optimizer = torch.optim.SGD(model.parameters(), 0.2 if "hasty" in sys.argv else 0.1)


def loss_of(scores, size):
    total, small = 1 + scores[:, 0], size * scores[:, 1:]
    if "in_turn" in sys.argv:
        total = sum(small.unbind(1), total)
    elif "left_out" not in sys.argv:
        total = total + small.sum(1)
    return (total - 1).square().sum()


def skewing(graph, _):
    """A compiler whose fault is as small as that rounding."""
    return lambda *inputs: [result * (1 + 1e-5) for result in graph(*inputs)]


if "compiled" in sys.argv:
    loss_of = torch.compile(loss_of, backend=skewing if "skewed" in sys.argv else "aot_eager")
for step, batch in enumerate(torch.randn(6, 32, 4), 1):
    optimizer.zero_grad()
    for part in batch.chunk(2 if "thrifty" in sys.argv else 1):
        scores = (
            checkpoint(model, part, use_reentrant=False) if "thrifty" in sys.argv else model(part)
        )
        size = 0 if "late" in sys.argv and step < 5 else 5e-8
        (loss_of(scores, size) / len(batch)).backward()
    optimizer.step()
