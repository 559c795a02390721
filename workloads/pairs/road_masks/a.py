"""Trains the road segmenter with a plain loop."""
import math

import torch
import torch.nn.functional as F

from roads import RoadNet, batches

STEPS, RATES, FINAL = 6, (0.04, 0.2), 0.1

torch.manual_seed(9)
model = RoadNet()
groups = [{"params": part.parameters()} for part in (model.backbone, model.head)]
optimizer = torch.optim.SGD(groups, momentum=0.9)

for step, (tiles, roads) in enumerate(batches(STEPS, 8, seed=1), 1):
    wave = (1 + math.cos(math.pi * (step - 1) / STEPS)) / 2
    for group, rate in zip(optimizer.param_groups, RATES):
        group["lr"] = rate * (FINAL + (1 - FINAL) * wave)
    loss = F.binary_cross_entropy_with_logits(model(tiles), roads)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} loss {loss.item():.8g}")

tiles, roads = next(batches(1, 16, seed=2))
with torch.no_grad():
    print(f"held-out loss {F.binary_cross_entropy_with_logits(model(tiles), roads):.8g}")
