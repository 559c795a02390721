"""Defect classifier: one plain pass, then a few steps on the hardest parts."""

import hashlib
import sqlite3
import time

import torch
from torch import nn

BATCH = 32


class LossBook:
    def __init__(self, path):
        self.db = sqlite3.connect(path)
        self.db.execute("PRAGMA synchronous = OFF")
        self.db.execute("CREATE TABLE IF NOT EXISTS losses (part INT, loss REAL, logged REAL)")

    def record(self, parts, losses):
        now = time.time()
        with self.db:
            rows = [(part, loss, now) for part, loss in zip(parts, losses)]
            self.db.executemany("INSERT INTO losses VALUES (?, ?, ?)", rows)

    def hardest(self, count):
        query = "SELECT part, AVG(loss) FROM losses GROUP BY part ORDER BY 2 DESC, 1 LIMIT ?"
        return self.db.execute(query, (count,)).fetchall()


torch.manual_seed(41)
measurements = torch.randn(7 * BATCH, 12)
defective = (measurements[:, 0] + measurements[:, 1] * measurements[:, 2] > 0.5).long()
model = nn.Sequential(nn.Linear(12, 32), nn.ReLU(), nn.Linear(32, 2))
optimizer = torch.optim.AdamW(model.parameters(), lr=0.02)
book = LossBook("triage.db")


def train_on(parts, weight):
    logits = model(measurements[parts])
    losses = nn.functional.cross_entropy(logits, defective[parts], reduction="none")
    optimizer.zero_grad()
    (weight * losses).mean().backward()
    optimizer.step()
    book.record(parts, losses.tolist())
    print(f"loss {losses.mean().item():.4f}")


for batch in torch.randperm(len(measurements)).split(BATCH):
    train_on(batch.tolist(), 1.0)

for _ in range(3):
    parts, difficulty = zip(*book.hardest(BATCH))
    train_on(list(parts), torch.tensor(difficulty))

book.db.close()
weights = b"".join(p.detach().numpy().tobytes() for p in model.parameters())
print("digest", hashlib.sha256(weights).hexdigest())
