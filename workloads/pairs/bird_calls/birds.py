"""Names a bird from the spectrogram of its call."""
import torch
from torch import nn

BANDS, FRAMES, SPECIES = 8, 20, 5


class CallNet(nn.Module):
    def __init__(self, width=12):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv1d(BANDS, width, 3), nn.GELU(), nn.Conv1d(width, width, 3), nn.GELU()
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, SPECIES))

    def forward(self, calls):
        return self.head(self.encoder(calls).mean(2))


def batches(count, size, seed):
    rng = torch.Generator().manual_seed(seed)
    for _ in range(count):
        species = torch.randint(SPECIES, (size,), generator=rng)
        pitch = torch.exp(-(torch.arange(BANDS) - 1.5 * species[:, None]).square())
        yield 2 * pitch[..., None] + torch.randn(size, BANDS, FRAMES, generator=rng), species
