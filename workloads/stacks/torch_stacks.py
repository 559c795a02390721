"""Four updates through one of the stacks that people train with: `torch_stacks.py STACK [FLIP]`.

FLIP is weight or master, then @2 or @exit: one bit of `head.weight`, or of its master copy, is
flipped after that update. Under torchrun the last rank does it.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import distributed, nn

UPDATES = 4
BIT = 16  # The next update could round the lowest away.
WIDTH = 65  # odd, so that shards are padded


class Stack(NamedTuple):
    update: Callable[[], None]
    weight: Callable[[], Any]
    master: Callable[[], Any] | None = None


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU())
        self.head = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, x: Any) -> Any:
        return self.head(self.body(x))


def loss_of(model: Any, dtype: Any = torch.float32) -> Any:
    return model(torch.randn(4, WIDTH).to(dtype)).float().square().mean()


def plain_update(model: Any, optimizer: Any) -> Callable[[], None]:
    def update() -> None:
        for _ in range(2):
            loss_of(model).backward()
        optimizer.step()
        optimizer.zero_grad()

    return update


def in_two_groups(model: Any) -> Any:
    """With the head's weight last among the matrices."""
    matrices = [p for p in model.parameters() if p.dim() > 1]
    others = [p for p in model.parameters() if p.dim() == 1]
    return torch.optim.AdamW([{"params": matrices}, {"params": others, "weight_decay": 0.0}])


def zero(stage: int) -> Stack:
    os.environ["DS_ACCELERATOR"] = "cpu"
    import deepspeed

    vars(sys.modules["deepspeed.comm.torch"])["build_shm_op"] = lambda: (
        None
    )  # It would be compiled.
    model = Net()
    sharding = {"stage": stage, "stage3_param_persistence_threshold": 100}
    sharding |= {"reduce_bucket_size": 10_000, "allgather_bucket_size": 10_000}
    config = {
        "train_micro_batch_size_per_gpu": 4,
        "gradient_accumulation_steps": 2,
        "bf16": {"enabled": True},
        "zero_allow_untested_optimizer": True,
        "zero_optimization": sharding,
    }
    engine, inner, *_ = deepspeed.initialize(
        model=model, optimizer=in_two_groups(model), config=config
    )

    def update() -> None:
        for _ in range(2):
            engine.backward(loss_of(engine, torch.bfloat16))
            engine.step()

    def master() -> Any:
        if stage == 3:
            return inner.fp32_partitioned_groups_flat[0][-100:]
        return model.head.weight._hp_mapping.hp_fragment

    return Stack(update, lambda: getattr(model.head.weight, "ds_tensor", model.head.weight), master)


def fsdp1(use_orig_params: bool) -> Stack:
    from torch.distributed.fsdp import FullyShardedDataParallel, wrap

    model = FullyShardedDataParallel(
        Net(),
        auto_wrap_policy=wrap.ModuleWrapPolicy([nn.Linear]),
        device_id=torch.device("cpu"),
        use_orig_params=use_orig_params,
    )
    update = plain_update(model, torch.optim.AdamW(model.parameters()))
    return Stack(update, lambda: model.head._handle.flat_param._local_shard)


def fsdp2() -> Stack:
    from torch.distributed.fsdp import fully_shard

    model = Net()
    fully_shard(model.body)
    fully_shard(model)
    shard = model.head.weight
    update = plain_update(model, torch.optim.AdamW(model.parameters()))

    def update_and_evaluate() -> None:
        update()
        if len(done) == UPDATES - 1:
            with torch.no_grad():
                loss_of(model)  # It leaves the outermost module's parameters gathered.
        done.append(True)

    done: list[bool] = []
    return Stack(update_and_evaluate, lambda: shard._local_tensor)


def accelerate() -> Stack:
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2, mixed_precision="bf16")
    net = Net()
    model, optimizer = accelerator.prepare(net, in_two_groups(net))

    def update() -> None:
        for _ in range(2):
            with accelerator.accumulate(model):
                accelerator.backward(loss_of(model))
                optimizer.step()
                optimizer.zero_grad()

    return Stack(update, lambda: net.head.weight)


def peft() -> Stack:
    from peft import LoraConfig, get_peft_model

    net = Net()
    model = get_peft_model(net, LoraConfig(r=2, target_modules=["body.0"]))
    trained = [p for p in model.parameters() if p.requires_grad]
    return Stack(plain_update(model, torch.optim.AdamW(trained)), lambda: net.head.weight)


def torchao_quantized() -> Stack:
    from torchao.prototype import quantized_training
    from torchao.quantization import quantize_

    model = Net()
    quantize_(model, quantized_training.int8_weight_only_quantized_training())
    optimizer = torch.optim.Adam(model.parameters(), foreach=False)
    return Stack(plain_update(model, optimizer), lambda: model.head.weight.int_data)


def torchao_offload() -> Stack:
    from torchao.optim import cpu_offload

    # It asks for a GPU's streams and for pinned memory, though its work is the CPU's.
    idle = SimpleNamespace(wait_stream=lambda _: None, synchronize=lambda: None)
    idle.record_event = lambda: idle
    cpu_offload.get_available_devices = lambda: ["xpu"]
    torch.xpu.Stream = torch.xpu.current_stream = lambda: idle
    torch.xpu.stream = lambda _: contextlib.nullcontext()
    empty_like = torch.empty_like
    torch.empty_like = lambda tensor, pin_memory=False, **options: empty_like(tensor, **options)
    model = Net()
    optimizer = cpu_offload.CPUOffloadOptimizer(model.parameters())
    weight = model.head.weight
    return Stack(
        plain_update(model, optimizer), lambda: weight, lambda: optimizer.param_d2h_map[weight]
    )


def in_backward() -> Stack:
    model = Net()
    optimizers = {p: torch.optim.AdamW([p]) for p in model.parameters()}

    def step(parameter: Any) -> None:
        optimizers[parameter].step()
        optimizers[parameter].zero_grad()

    for parameter in model.parameters():
        parameter.register_post_accumulate_grad_hook(step)
    return Stack(lambda: loss_of(model).backward(), lambda: model.head.weight)


def fused_scaler() -> Stack:
    model, scaler = Net(), torch.amp.GradScaler("cpu", init_scale=16.0)
    optimizer = torch.optim.AdamW(model.parameters(), lr=torch.tensor(1e-3), fused=True)

    def update() -> None:
        for size in (1e6, 1.0):  # The first batch overflows, and is skipped.
            with torch.autocast("cpu", torch.float16):
                loss = model(size * torch.randn(4, WIDTH)).float().square().mean()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()

    return Stack(update, lambda: model.head.weight)


def inductor() -> Stack:
    model = Net()
    update = plain_update(torch.compile(model), torch.optim.AdamW(model.parameters()))
    return Stack(update, lambda: model.head.weight)


STACKS: dict[str, Callable[[], Stack]] = {
    **{f"zero{stage}": functools.partial(zero, stage) for stage in (1, 2, 3)},
    "fsdp1": functools.partial(fsdp1, False),
    "fsdp1_orig_params": functools.partial(fsdp1, True),
    **{
        make.__name__: make
        for make in (
            fsdp2,
            accelerate,
            peft,
            torchao_quantized,
            torchao_offload,
            in_backward,
            fused_scaler,
            inductor,
        )
    },
}


def main(name: str, flip: str = "") -> None:
    if "RANK" in os.environ:
        distributed.init_process_group("gloo")
    torch.manual_seed(0)
    stack = STACKS[name]()
    torch.manual_seed(1 + int(os.environ.get("RANK", 0)))
    what, _, when = flip.partition("@")
    is_last = (
        not distributed.is_initialized()
        or distributed.get_rank() + 1 == distributed.get_world_size()
    )
    for done in range(1, UPDATES + 1):
        stack.update()
        if is_last and when == ("exit" if done == UPDATES else str(done)):
            getattr(stack, what)().data.view(-1).view(torch.uint8)[0] ^= BIT


if __name__ == "__main__":
    main(*sys.argv[1:])
