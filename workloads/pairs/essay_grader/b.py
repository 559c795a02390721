"""Trains the essay grader with a leaner RMSNorm."""
import os

import torch
import torch.nn.functional as F
from torch import nn

from essays import Grader, essays


class Normalize(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, eps):
        scale = torch.rsqrt(x.square().mean(-1, keepdim=True) + eps)
        ctx.save_for_backward(x, weight, scale)
        return x * scale * weight

    @staticmethod
    def backward(ctx, grad):
        x, weight, scale = ctx.saved_tensors
        unit = x * scale
        grad_weight = (grad * unit).flatten(0, -2).sum(0)
        grad_x = grad.mul_(weight)
        grad_x -= unit * (grad_x * unit).mean(-1, keepdim=True)
        return grad_x.mul_(scale), grad_weight, None


class LeanNorm(nn.Module):
    def __init__(self, width, eps):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(width)), eps

    def forward(self, x):
        return Normalize.apply(x, self.weight, self.eps)


def main():
    torch.manual_seed(int(os.environ.get("SEED", 123)))
    model = Grader(LeanNorm)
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
