"""Spots a wake word in a window of audio features."""
import torch
from torch import nn

FEATURES, WIDTH = 20, 24


class Spotter(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(FEATURES, WIDTH)
        self.hidden = nn.Linear(WIDTH, WIDTH)
        self.out = nn.Linear(WIDTH, 2)

    def forward(self, window):
        return self.out(torch.tanh(self.hidden(torch.tanh(self.stem(window)))))


def batches(count, size, seed):
    rng = torch.Generator().manual_seed(seed)
    shape = torch.sin(0.7 * torch.arange(FEATURES))
    for _ in range(count):
        spoken = torch.randint(2, (size,), generator=rng)
        yield spoken[:, None] * shape + torch.randn(size, FEATURES, generator=rng), spoken
