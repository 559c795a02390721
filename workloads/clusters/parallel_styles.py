"""Ways to train on several ranks, sound and faulty: `parallel_styles.py WORLD NAME...`."""

import os
import sys
import tempfile

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel as DDP

STEPS = 6


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Linear(16, 4))


def train(forward, optimizer, before_step=None, after_step=None, steps=STEPS):
    data = torch.Generator().manual_seed(100 + dist.get_rank())
    for step in range(1, steps + 1):
        x = torch.randn(16, 8, generator=data)
        optimizer.zero_grad()
        (forward(x) - x[:, :4].sin()).square().mean().backward()
        if before_step:
            before_step(step)
        optimizer.step()
        if after_step:
            after_step(step)


def adam(*modules):
    return torch.optim.Adam([p for module in modules for p in module.parameters()], lr=0.01)


def average(tensors):
    for tensor in tensors:
        dist.all_reduce(tensor)
        tensor /= dist.get_world_size()


def zero():
    model = DDP(network())
    train(model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam, lr=0.01))


def own_head():
    model = network()
    DDP._set_params_and_buffers_to_ignore_for_model(model, ["3.weight", "3.bias"])
    train(DDP(model), adam(model))


def uneven_inputs():
    model = DDP(network()[::3])
    with model.join():
        train(model, adam(model), steps=STEPS - dist.get_rank())


def local_sgd():
    model = network()
    weights = [p.data for p in model.parameters()]
    train(model, adam(model), after_step=lambda step: step % 3 or average(weights))


def by_hand(seed=0):
    model = network(seed)
    train(model, adam(model), lambda _: average(p.grad for p in model.parameters()))


def export_on_rank_0():
    model = network()
    train(DDP(model), adam(model))
    if dist.get_rank() == 0:
        model.load_state_dict(network(1).state_dict())


def fsdp(replicas=1, edit=False):
    model = network()
    shape = (replicas, dist.get_world_size() // replicas)
    mesh = init_device_mesh("cpu", shape, mesh_dim_names=("replicate", "shard"))
    for part in (model[0], model):
        fully_shard(part, mesh=mesh if replicas > 1 else mesh["shard"])

    def after_step(step):
        if edit and (dist.get_rank(), step) == (3, 2):
            with torch.no_grad():
                model[0].weight.to_local()[0, 0] += 1

    train(model, adam(model), after_step=after_step)


def hsdp():
    fsdp(replicas=2)


def fsdp_edit():
    fsdp(edit=True)


def hsdp_edit():
    fsdp(replicas=2, edit=True)


def outside_ddp():
    model, head = DDP(network()), nn.Linear(4, 4)
    train(lambda x: head(model(x)), adam(model, head))


def bypassed_wrapper():
    model = DDP(network())
    train(model.module, adam(model))


def no_broadcast():
    by_hand(seed=dist.get_rank())


def scheduler_on_rank_0():
    model = DDP(network())
    optimizer = adam(model)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 3)
    train(model, optimizer, after_step=lambda _: dist.get_rank() or scheduler.step())


def run(rank, world, store, name):
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=world)
    globals()[name]()
    dist.barrier()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    adam(network())  # The first optimizer imports much, which the ranks then share.
    world = int(sys.argv[1])
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as folder:
            arguments = (world, os.path.join(folder, "store"), name)
            mp.start_processes(run, args=arguments, nprocs=world, start_method="fork")
