"""Trains the ticket router with a reusable trainer."""
import os

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader

from tickets import Router, tickets


class Trainer:
    def __init__(self, model, data, held_out, validate_every):
        self.model, self.held_out, self.validate_every = model, held_out, validate_every
        self.loader = DataLoader(data, batch_size=12, shuffle=True)
        self.optimizer = torch.optim.Adam(model.parameters(), lr=1e-2, fused=True)
        self.step = 0

    def update(self, inputs, targets):
        loss = F.cross_entropy(self.model(inputs), targets)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.step += 1
        print(f"step {self.step} loss {loss.item():.8g}")

    @torch.no_grad()
    def validate(self):
        self.model.eval()
        inputs, targets = self.held_out.tensors
        print(f"held-out loss {F.cross_entropy(self.model(inputs), targets):.8g}")

    def fit(self, epochs):
        for _ in range(epochs):
            self.model.train()
            for batch in self.loader:
                self.update(*batch)
                if self.step % self.validate_every == 0:
                    self.validate()
                    self.model.train()


if __name__ == "__main__":
    torch.manual_seed(int(os.environ.get("SEED", 2024)))
    Trainer(Router(), tickets(72, seed=1), tickets(40, seed=2), validate_every=3).fit(epochs=1)
