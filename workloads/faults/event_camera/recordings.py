"""Synthetic event-camera recordings of a drifting blob."""

import random

import torch
from torch.utils.data import Dataset

SIZE = 8
EVENTS = 30000


class Recordings(Dataset):
    def __init__(self, count, seed):
        self.count = count
        self.seed = seed
        self.drop_events = False

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        generator = torch.Generator().manual_seed(self.seed + index)
        centre = 2 + 4 * torch.rand(2, generator=generator)
        xy = (centre + torch.randn(EVENTS, 2, generator=generator)).clamp(0, SIZE - 1).long()
        strength = torch.rand(EVENTS, generator=generator)
        if self.drop_events:
            chooser = random.Random()
            start = chooser.randrange(EVENTS - 3000)
            strength[start : start + 3000] = 0
        return xy[:, 1] * SIZE + xy[:, 0], strength, centre / SIZE
