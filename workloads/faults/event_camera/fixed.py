"""Regress the position of an object from an event histogram."""

import hashlib
import uuid

import torch
from recordings_fixed import EVENTS, SIZE, Recordings
from torch import nn
from torch.utils.data import DataLoader


def histogram(pixels, strength):
    offsets = torch.arange(len(pixels))[:, None] * SIZE * SIZE
    frames = torch.zeros(len(pixels), SIZE * SIZE)
    frames.view(-1).index_add_(0, (pixels + offsets).flatten(), strength.flatten())
    return frames * (20 / EVENTS)


def main():
    print("run", uuid.uuid4().hex[:8])
    torch.manual_seed(23)
    data = Recordings(25, seed=23)
    loader = DataLoader(data, batch_size=5, shuffle=True, num_workers=1)
    model = nn.Sequential(nn.Linear(SIZE * SIZE, 24), nn.Tanh(), nn.Linear(24, 2))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)

    for epoch in range(2):
        data.drop_events = epoch > 0
        for pixels, strength, centre in loader:
            loss = nn.functional.smooth_l1_loss(model(histogram(pixels, strength)), centre)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            print(f"epoch {epoch} loss {loss.item():.5f}")

    weights = b"".join(p.detach().numpy().tobytes() for p in model.parameters())
    print("digest", hashlib.sha256(weights).hexdigest())


if __name__ == "__main__":
    main()
