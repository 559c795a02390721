"""Fine-tunes the bird call classifier with DDP: first the head, then everything."""
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel

from birds import CallNet, batches

STEPS, HEAD_STEPS, BATCH = 6, 3, 16


def main():
    dist.init_process_group("gloo")
    rank, world = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(3)
    model = CallNet()
    model.encoder.requires_grad_(False)
    parallel = DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)

    for step, (calls, species) in enumerate(batches(STEPS, BATCH, seed=1), 1):
        if step == HEAD_STEPS + 1:
            model.encoder.requires_grad_(True)
        loss = F.cross_entropy(parallel(calls[rank::world]), species[rank::world])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        shown = loss.detach() / world
        dist.all_reduce(shown)
        if rank == 0:
            print(f"step {step} loss {shown:.8g}")

    if rank == 0:
        calls, species = next(batches(1, 32, seed=2))
        with torch.no_grad():
            print(f"held-out loss {F.cross_entropy(model(calls), species):.8g}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
