"""A sum of one large term and many below its last bit, which only "in_turn" rounds away."""

import sys

import torch
from torch import nn

torch.manual_seed(0)
hidden, head = nn.Linear(4, 16), nn.Linear(16, 65)
model = nn.Sequential(hidden, nn.Tanh(), head, nn.Sigmoid())
optimizer = torch.optim.SGD(model.parameters(), 0.2 if "hasty" in sys.argv else 0.1)
for batch in torch.randn(4, 32, 4):
    optimizer.zero_grad()
    scores = model(batch)
    total, small = 1 + scores[:, 0], 5e-8 * scores[:, 1:]
    if "in_turn" in sys.argv:
        total = sum(small.unbind(1), total)
    elif "left_out" not in sys.argv:
        total = total + small.sum(1)
    (total - 1).square().mean().backward()
    optimizer.step()
