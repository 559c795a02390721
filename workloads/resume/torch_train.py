"""A training that resumes whenever it finds last.pt, and can be told what to forget."""

import argparse
import copy
import itertools
import os

import numpy as np
import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--until", type=int, default=12)
parser.add_argument("--save-at", type=int, default=6)
parser.add_argument("--forget", nargs="*", default=[])
args = parser.parse_args()

torch.manual_seed(0)
noise = np.random.default_rng(0)
inputs = torch.randn(64, 8)
loader = torch.utils.data.DataLoader(inputs, batch_size=16, generator=torch.Generator())
model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(0.2), nn.Linear(16, 8))
average = copy.deepcopy(model[3]).requires_grad_(False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 4, gamma=0.5)
parts = {"model": model, "average": average, "optimizer": optimizer, "scheduler": scheduler}
done = position = 0

if os.path.exists("last.pt"):
    saved = torch.load("last.pt")
    if "momentum" in args.forget:
        saved["optimizer"]["state"] = {}
    if "buffers" in args.forget:
        saved["model"].update(model.named_buffers())
    for name in parts.keys() - args.forget:
        parts[name].load_state_dict(saved[name])
    if "torch-rng" not in args.forget:
        torch.set_rng_state(saved["torch-rng"])
    if "own-rng" not in args.forget:
        noise.bit_generator.state = saved["own-rng"]
    done = saved["step"]
    position = 0 if "position" in args.forget else done % len(loader)

batches = itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), position, None)
for step, x in zip(range(done + 1, args.until + 1), batches):
    target = x + 0.1 * torch.from_numpy(noise.normal(size=x.shape)).float()
    optimizer.zero_grad()
    nn.functional.mse_loss(model(x), target).backward()
    optimizer.step()
    scheduler.step()
    with torch.no_grad():
        average.weight.lerp_(model[3].weight, 0.1)
    if step == args.save_at:
        generators = {"torch-rng": torch.get_rng_state(), "own-rng": noise.bit_generator.state}
        states = {name: part.state_dict() for name, part in parts.items()}
        torch.save({"step": step, **generators, **states}, "last.pt")
