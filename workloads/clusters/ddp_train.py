"""A DDP training for torchrun. FLIP=rank,step flips one bit of a weight; DIE=rank,step kills."""

import os
import signal

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Linear(16, 1))
ddp = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.Adam(ddp.parameters(), lr=0.01)
batches = torch.randn(8, dist.get_world_size(), 16, 8)[:, rank]

for step, x in enumerate(batches, 1):
    if os.environ.get("FLIP") == f"{rank},{step}":
        model[3].weight.data.view(torch.int32)[0, 5] ^= 1 << 12
    if os.environ.get("DIE") == f"{rank},{step}":
        os.kill(os.getpid(), signal.SIGKILL)
    loss = (ddp(x).squeeze(1) - x[:, 0] * x[:, 1]).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
dist.destroy_process_group()
