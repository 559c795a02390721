import hashlib
import os
import tempfile

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch import nn


def run(rank, world, store):
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=world)
    torch.manual_seed(50)
    model = nn.Sequential(nn.Linear(8, 12), nn.Tanh(), nn.Linear(12, 1))
    ddp = nn.parallel.DistributedDataParallel(model)
    opt = torch.optim.SGD(ddp.parameters(), lr=0.05)
    data = torch.randn(8, world, 16, 8)[:, rank]
    for step, x in enumerate(data, 1):
        loss = (ddp(x).squeeze(1) - x[:, 0] * x[:, 1]).square().mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
        if step % 5 == 0:
            with torch.no_grad():
                centre = model[0](x).mean(0)
                model[0].bias -= 0.5 * centre
        if rank == 0:
            print(f"step {step} loss {loss.item():.4f}")
    for turn in range(world):
        if turn == rank:
            print(
                "digest",
                hashlib.sha256(
                    b"".join(p.detach().numpy().tobytes() for p in model.parameters())
                ).hexdigest(),
                flush=True,
            )
        dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        mp.start_processes(
            run, args=(2, os.path.join(folder, "store")), nprocs=2, start_method="fork"
        )
