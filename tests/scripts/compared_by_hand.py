"""Plain SGD, by hand unless "optimizer" is among the arguments."""

import sys

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.1) if "optimizer" in sys.argv else None
rate = 0.2 if "hasty" in sys.argv else 0.1
for batch in torch.randn(4, 6, 4):
    model.zero_grad()
    model(batch).square().mean().backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.01 if "tight" in sys.argv else 0.1)  # tight
    if optimizer is not None:
        optimizer.step()
        continue
    with torch.no_grad():
        for weight in model.parameters():
            weight -= rate * weight.grad  # hasty
