"""Seeded trainings whose kernels may vary on a GPU: `trainings.py NAME [DEVICE]`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

STEPS = 3


def train(model: Any, loss: Callable[[], Any]) -> None:
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss().float().square().mean().backward()
        optimizer.step()


def atomics() -> None:
    model, x, nodes = nn.Linear(64, 64), torch.randn(100_000, 64), torch.randint(16, (100_000,))
    train(model, lambda: torch.zeros(16, 64).index_add(0, nodes, model(x)) / 1000)


def attention() -> None:
    model, x = nn.Linear(64, 192), torch.randn(1, 4, 4096, 64)
    attend = nn.functional.scaled_dot_product_attention
    train(model, lambda: attend(*model(x).bfloat16().chunk(3, -1)))


def convolutions() -> Any:
    """Of many shapes, so that some have algorithms of nearly the same speed."""
    widths = [3, 16, 24, 40, 48, 64, 72, 96, 128, 144, 160]
    layers = [
        nn.Conv2d(a, b, 1 + i % 3 * 2, padding=i % 3)
        for i, (a, b) in enumerate(zip(widths, widths[1:]))
    ]
    return nn.Sequential(*layers)


def cudnn() -> None:
    torch.backends.cudnn.benchmark = torch.backends.cudnn.deterministic = True
    model = convolutions()
    train(model, lambda: sum(model(torch.randn(4, 3, n, n)).mean() for n in (7, 14, 20, 28)))


def triton() -> None:
    from triton_sums import sums_of_rows

    model = nn.Linear(64, 1)
    rows = [torch.randn(64, width) for width in range(1024, 9216, 1024)]
    train(model, lambda: model(torch.stack([sums_of_rows(each) for each in rows]) / 100))


def tf32() -> None:
    torch.set_float32_matmul_precision("high")
    model = nn.Sequential(nn.Linear(512, 512), nn.GELU(), nn.Linear(512, 512))
    train(model, lambda: model(torch.randn(256, 512)))


def mixed() -> None:
    """With long sums and few results, which cuBLAS splits if it has the workspace."""
    model = nn.Sequential(convolutions(), nn.Flatten(), nn.Linear(160 * 16 * 16, 64), nn.GELU())
    train(model, lambda: model(torch.randn(32, 3, 16, 16)))


def jax_mixed() -> None:
    import jax

    keys = jax.random.split(jax.random.key(0), 3)
    shapes = ((32, 3, 16, 16), (160, 3, 3, 3), (160 * 16 * 16, 64))
    x, *weights = (jax.random.normal(key, shape) / 10 for key, shape in zip(keys, shapes))

    def loss(weights: Any) -> Any:
        features = jax.lax.conv(x, weights[0], (1, 1), "SAME").reshape(32, -1)
        return (jax.nn.gelu(features @ weights[1]) ** 2).mean()

    def update(weights: Any) -> Any:
        return [w - 0.01 * g for w, g in zip(weights, jax.grad(loss)(weights))]

    for _ in range(STEPS):
        weights = jax.jit(update)(weights)


def main(name: str, device: str = "cuda") -> None:
    torch.manual_seed(0)
    torch.set_default_device(device)
    globals()[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
