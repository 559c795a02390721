"""One training in plain PyTorch, or under a stage of ZeRO: `zero_setups.py [STAGE [EPSILON]]`."""

import os
import sys

import torch
from torch import nn

BATCH, MICRO_BATCH, WIDTH = 8, 2, 33  # odd, so that shards are padded


def main(stage: str = "", epsilon: str = "1e-5") -> None:
    torch.manual_seed(len(stage))
    layers = [nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH, float(epsilon)), nn.GELU()]
    model = nn.Sequential(*layers, nn.Linear(WIDTH, 5))
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    batches = torch.randn(4, BATCH, WIDTH, generator=torch.Generator().manual_seed(1))
    if not stage:
        for batch in batches:
            model(batch).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            optimizer.zero_grad()
        return

    os.environ["DS_ACCELERATOR"] = "cpu"
    import deepspeed

    vars(sys.modules["deepspeed.comm.torch"])["build_shm_op"] = lambda: None  # It needs a compiler.
    sharding = {"stage": int(stage), "stage3_param_persistence_threshold": 100}
    config = {
        "train_batch_size": BATCH,
        "train_micro_batch_size_per_gpu": MICRO_BATCH,
        "gradient_clipping": 0.5,
        "zero_allow_untested_optimizer": True,
        "zero_optimization": sharding
        | {"reduce_bucket_size": 10_000, "allgather_bucket_size": 10_000},
    }
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)
    for batch in batches:
        for part in batch.chunk(engine.world_size)[engine.global_rank].split(MICRO_BATCH):
            engine.backward(engine(part).square().mean())
            engine.step()


main(*sys.argv[1:])
