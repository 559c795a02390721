"""Trains the chord tagger with its heads and hidden units split over the ranks."""
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

from chords import Tagger, batches

STEPS, BATCH = 6, 8
COLUMNS = ("attention.q", "attention.k", "attention.v", "up")
ROWS = ("attention.out", "down")
SUMMED = ("attention.q_norm", "attention.k_norm")


def finish_gradients(model):
    for name, parameter in model.named_parameters():
        if name.startswith(SUMMED):
            dist.all_reduce(parameter.grad)


def main():
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    torch.manual_seed(8)
    plan = {name: ColwiseParallel() for name in COLUMNS}
    plan |= {name: RowwiseParallel() for name in ROWS}
    model = parallelize_module(Tagger(), mesh, plan)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2, foreach=False)

    for step, (chroma, roots) in enumerate(batches(STEPS, BATCH, seed=1), 1):
        loss = F.cross_entropy(model(chroma), roots)
        optimizer.zero_grad()
        loss.backward()
        finish_gradients(model)
        optimizer.step()
        if rank == 0:
            print(f"step {step} loss {loss.item():.8g}")

    chroma, roots = next(batches(1, 16, seed=2))
    with torch.no_grad():
        held_out = F.cross_entropy(model(chroma), roots).item()
    if rank == 0:
        print(f"held-out loss {held_out:.8g}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
