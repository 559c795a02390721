"""Predicts an essay's grade from the features of its sentences."""
import torch
from torch import nn

FEATURES, SENTENCES = 9, 6


class Block(nn.Module):
    def __init__(self, width, norm):
        super().__init__()
        self.before = norm(width, eps=1e-6)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.SiLU(), nn.Dropout(0.1), nn.Linear(2 * width, width)
        )
        self.after = norm(width, eps=1e-6)

    def forward(self, x):
        return x + self.after(self.mlp(self.before(x)))


class Grader(nn.Module):
    def __init__(self, norm, width=16):
        super().__init__()
        self.stem = nn.Linear(FEATURES, width)
        self.blocks = nn.Sequential(Block(width, norm), Block(width, norm))
        self.head = nn.Linear(width, 1)

    def forward(self, sentences):
        return self.head(self.blocks(self.stem(sentences))).mean((1, 2))


def essays(count, seed):
    rng = torch.Generator().manual_seed(seed)
    grade = torch.randn(count, generator=rng)
    style = grade[:, None, None] * torch.linspace(-1, 1, FEATURES)
    return style + torch.randn(count, SENTENCES, FEATURES, generator=rng), grade
