"""Continues training the lyric model with fully sharded parameters."""
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from lyrics import LyricModel, base_checkpoint, batches

STEPS, BATCH = 6, 12


def build(mesh):
    with torch.device("meta"):
        model = LyricModel()
    model.to_empty(device="cpu")
    model.load_state_dict(base_checkpoint())
    for block in model.blocks:
        fully_shard(block, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def main():
    dist.init_process_group("gloo")
    rank, world = dist.get_rank(), dist.get_world_size()
    model = build(init_device_mesh("cpu", (world,)))
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)

    for step, tokens in enumerate(batches(STEPS, BATCH, seed=1), 1):
        loss = model(tokens.chunk(world)[rank])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        shown = loss.detach() / world
        dist.all_reduce(shown)
        if rank == 0:
            print(f"step {step} loss {shown:.8g}")

    with torch.no_grad():
        held_out = model(next(batches(1, 24, seed=2)))
    if rank == 0:
        print(f"held-out loss {held_out:.8g}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
