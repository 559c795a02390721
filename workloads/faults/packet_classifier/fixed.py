"""Classify network payloads from their raw bytes."""

import hashlib
import random
from datetime import datetime

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

MAX_BYTES = 256
PREAMBLES = [b"GET /index HTTP/1.1", b"SSH-2.0-", b"EHLO mail"]


def capture(count, rng):
    packets = []
    for _ in range(count):
        label = rng.randrange(len(PREAMBLES))
        packets.append((PREAMBLES[label] + rng.randbytes(rng.randint(4, 120)), label))
    return packets


def collate(samples):
    labels = np.empty(len(samples), dtype=np.int64)
    payloads = np.zeros((len(samples), MAX_BYTES), dtype=np.uint8)
    for row, (data, label) in enumerate(samples):
        labels[row] = label
        payloads[row, : len(data)] = np.frombuffer(data, dtype=np.uint8)
    return torch.from_numpy(payloads).long(), torch.from_numpy(labels)


class ByteNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(256, 8, padding_idx=0)
        self.mix = nn.Linear(8, 16)
        self.head = nn.Linear(16, len(PREAMBLES))

    def forward(self, payloads):
        return self.head(self.mix(self.embed(payloads)).relu().mean(1))


print(f"capture session {datetime.now().isoformat()}")
torch.manual_seed(17)
loader = DataLoader(capture(320, random.Random(17)), 32, shuffle=True, collate_fn=collate)
model = ByteNet()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

for step, (payloads, labels) in enumerate(loader, 1):
    loss = nn.functional.cross_entropy(model(payloads), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} loss {loss.item():.4f}")

weights = b"".join(p.detach().numpy().tobytes() for p in model.parameters())
print("digest", hashlib.sha256(weights).hexdigest())
