"""Marks the road pixels of an aerial tile."""
import torch
from torch import nn

SIDE = 8


class RoadNet(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.backbone = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1),
            nn.GroupNorm(2, width),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.SiLU(),
        )
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, tiles):
        return self.head(self.backbone(tiles))


def batches(count, size, seed):
    rng = torch.Generator().manual_seed(seed)
    line = torch.arange(SIDE)
    for _ in range(count):
        row, column = torch.randint(SIDE, (2, size, 1, 1, 1), generator=rng)
        roads = ((line[:, None] == row) | (line == column)).float()
        yield roads + 0.5 * torch.randn(size, 3, SIDE, SIDE, generator=rng), roads
