"""A small gated-convolution language model for song lyrics."""
import torch
import torch.nn.functional as F
from torch import nn

VOCAB, LENGTH = 40, 10


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.conv = nn.Conv1d(width, 2 * width, 3)

    def forward(self, x):
        past = F.pad(self.norm(x).transpose(1, 2), (2, 0))
        return x + F.glu(self.conv(past), dim=1).transpose(1, 2)


class LyricModel(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.embed = nn.Embedding(VOCAB, width)
        self.blocks = nn.Sequential(Block(width), Block(width))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, VOCAB, bias=False)
        nn.init.normal_(self.embed.weight, std=0.2)
        self.tie_weights()

    def tie_weights(self):
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        logits = self.head(self.norm(self.blocks(self.embed(tokens[:, :-1]))))
        return F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def base_checkpoint():
    torch.manual_seed(11)
    return LyricModel().state_dict()


def batches(count, size, seed):
    rng = torch.Generator().manual_seed(seed)
    for _ in range(count):
        start = torch.randint(VOCAB, (size, 1), generator=rng)
        yield (start + torch.randint(1, 4, (size, LENGTH), generator=rng).cumsum(1)) % VOCAB
