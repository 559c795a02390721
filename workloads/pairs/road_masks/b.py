"""Trains the road segmenter from a config."""
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch.optim import lr_scheduler

from roads import RoadNet, batches


@dataclass
class Config:
    steps: int = 6
    batch_size: int = 8
    lr: float = 0.2
    backbone_ratio: float = 0.2
    final_ratio: float = 0.1


def build_optimizer(model, config):
    groups = [
        {"params": model.backbone.parameters(), "lr": config.lr * config.backbone_ratio},
        {"params": model.head.parameters()},
    ]
    return torch.optim.SGD(groups, lr=config.lr, momentum=0.9, foreach=True)


def build_scheduler(optimizer, config):
    floor = config.lr * config.final_ratio
    return lr_scheduler.CosineAnnealingLR(optimizer, config.steps, eta_min=floor)


def main(config):
    torch.manual_seed(9)
    model = RoadNet()
    optimizer = build_optimizer(model, config)
    scheduler = build_scheduler(optimizer, config)
    for step, (tiles, roads) in enumerate(batches(config.steps, config.batch_size, seed=1), 1):
        loss = F.binary_cross_entropy_with_logits(model(tiles), roads)
        loss.backward()
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        print(f"step {step} loss {loss.item():.8g}")

    tiles, roads = next(batches(1, 16, seed=2))
    with torch.no_grad():
        print(f"held-out loss {F.binary_cross_entropy_with_logits(model(tiles), roads):.8g}")


if __name__ == "__main__":
    main(Config())
