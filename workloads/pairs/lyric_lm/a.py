"""Continues training the lyric model in one process."""
import torch

from lyrics import LyricModel, base_checkpoint, batches

STEPS, BATCH = 6, 12


def main():
    model = LyricModel()
    model.load_state_dict(base_checkpoint())
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)

    for step, tokens in enumerate(batches(STEPS, BATCH, seed=1), 1):
        loss = model(tokens)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step} loss {loss.item():.8g}")

    with torch.no_grad():
        print(f"held-out loss {model(next(batches(1, 24, seed=2))):.8g}")


if __name__ == "__main__":
    main()
