"""Routes a support ticket to a team."""
import torch
from torch import nn
from torch.utils.data import TensorDataset

VOCAB, TEAMS = 50, 4


class Router(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.embed = nn.Embedding(VOCAB, width)
        self.reader = nn.GRU(width, width, batch_first=True)
        self.drop = nn.Dropout(0.2)
        self.head = nn.Linear(width, TEAMS)

    def forward(self, words):
        states, _ = self.reader(self.drop(self.embed(words)))
        return self.head(self.drop(states.mean(1)))


def tickets(count, seed):
    rng = torch.Generator().manual_seed(seed)
    team = torch.randint(TEAMS, (count,), generator=rng)
    return TensorDataset(torch.randint(20, (count, 7), generator=rng) + 10 * team[:, None], team)
