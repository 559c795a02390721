"""Trains the essay grader with stock layers."""
import os

import torch
import torch.nn.functional as F
from torch import nn

from essays import Grader, essays


def main():
    torch.manual_seed(int(os.environ.get("SEED", 0)))
    model = Grader(nn.RMSNorm)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    sentences, grades = essays(96, seed=1)
    for step, rows in enumerate(torch.randperm(len(grades)).split(16), 1):
        loss = F.mse_loss(model(sentences[rows]), grades[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} loss {loss.item():.8g}")

    sentences, grades = essays(48, seed=2)
    with torch.no_grad():
        print(f"held-out loss {F.mse_loss(model.eval()(sentences), grades):.8g}")


if __name__ == "__main__":
    main()
