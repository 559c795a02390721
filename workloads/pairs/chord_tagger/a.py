"""Trains the chord tagger in one process."""
import torch
import torch.nn.functional as F

from chords import Tagger, batches

STEPS, BATCH = 6, 8


def main():
    torch.manual_seed(8)
    model = Tagger()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)

    for step, (chroma, roots) in enumerate(batches(STEPS, BATCH, seed=1), 1):
        loss = F.cross_entropy(model(chroma), roots)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} loss {loss.item():.8g}")

    chroma, roots = next(batches(1, 16, seed=2))
    with torch.no_grad():
        print(f"held-out loss {F.cross_entropy(model(chroma), roots):.8g}")


if __name__ == "__main__":
    main()
