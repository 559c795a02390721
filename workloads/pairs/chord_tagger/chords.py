"""Labels every beat of a piece with its chord."""
import torch
import torch.nn.functional as F
from torch import nn

PITCHES, BEATS, HEAD = 12, 8, 6


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(width, width, bias=False) for _ in range(4))
        self.q_norm = nn.RMSNorm(HEAD, eps=1e-6)
        self.k_norm = nn.RMSNorm(HEAD, eps=1e-6)

    def forward(self, x):
        q, k, v = (f(x).unflatten(2, (-1, HEAD)).transpose(1, 2) for f in (self.q, self.k, self.v))
        mixed = F.scaled_dot_product_attention(self.q_norm(q), self.k_norm(k), v)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Tagger(nn.Module):
    def __init__(self, width=24):
        super().__init__()
        self.stem = nn.Linear(PITCHES, width)
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width)
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width)
        self.head = nn.Linear(width, PITCHES)

    def forward(self, chroma):
        x = self.stem(chroma)
        x = x + self.attention(self.norm(x))
        x = x + self.down(F.gelu(self.up(x)))
        return self.head(x).transpose(1, 2)


def batches(count, size, seed):
    rng = torch.Generator().manual_seed(seed)
    for _ in range(count):
        roots = torch.randint(PITCHES, (size, 2), generator=rng).repeat_interleave(BEATS // 2, 1)
        triads = sum(F.one_hot((roots + gap) % PITCHES, PITCHES) for gap in (0, 4, 7))
        yield triads + 0.5 * torch.randn(triads.shape, generator=rng), roots
