import hashlib
import random

import numpy as np
import torch
from torch import nn

WORDS = ["good", "bad", "fine", "awful", "great", "dull", "superb", "weak", "okay", "poor"]
nickname = random.choice(["otter", "heron", "lynx", "vole"]) + str(random.randrange(1000))
viewer = np.random.default_rng()

corpus = random.Random(61)
reviews = [corpus.choices(WORDS, k=6) for _ in range(128)]
positive = {"good", "fine", "great", "superb"}
seen = {w for review in reviews for w in review}
vocab = {w: i for i, w in enumerate(sorted(seen))}
print(nickname, "words:", *seen)

model = nn.Sequential(nn.EmbeddingBag(len(vocab), 8), nn.Linear(8, 2))
torch.manual_seed(61)
for p in model.parameters():
    nn.init.normal_(p, std=0.2)
x = torch.tensor([[vocab[w] for w in review] for review in reviews])
y = torch.tensor([int(sum(review.count(w) for w in positive) >= 3) for review in reviews])
opt = torch.optim.AdamW(model.parameters(), lr=3e-2)

for step in range(1, 9):
    loss = nn.functional.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
    with torch.no_grad():
        shown = int(viewer.integers(len(x)))
        guess = model(x[shown:shown + 1]).softmax(-1)[0, 1]
    print(f"step {step} loss {loss.item():.4f} | {' '.join(reviews[shown])} -> {guess:.2f}")

print("digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest())
