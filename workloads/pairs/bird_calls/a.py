"""Fine-tunes the bird call classifier in one process: first the head, then everything."""
import torch
import torch.nn.functional as F

from birds import CallNet, batches

STEPS, HEAD_STEPS, BATCH = 6, 3, 16


def main():
    torch.manual_seed(3)
    model = CallNet()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)

    for step, (calls, species) in enumerate(batches(STEPS, BATCH, seed=1), 1):
        model.encoder.requires_grad_(step > HEAD_STEPS)
        loss = F.cross_entropy(model(calls), species)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} loss {loss.item():.8g}")

    calls, species = next(batches(1, 32, seed=2))
    with torch.no_grad():
        print(f"held-out loss {F.cross_entropy(model(calls), species):.8g}")


if __name__ == "__main__":
    main()
