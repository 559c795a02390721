"""Trains the ticket router with a plain loop."""
import os

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader

from tickets import Router, tickets

torch.manual_seed(int(os.environ.get("SEED", 7)))
model = Router()
loader = DataLoader(tickets(72, seed=1), batch_size=12, shuffle=True)
held_words, held_team = tickets(40, seed=2).tensors
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)

for step, (words, team) in enumerate(loader, 1):
    model.train()
    loss = F.cross_entropy(model(words), team)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} loss {loss.item():.8g}")
    if step % 3 == 0:
        model.eval()
        with torch.no_grad():
            print(f"held-out loss {F.cross_entropy(model(held_words), held_team):.8g}")
