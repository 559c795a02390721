"""The probes that need a framework. They answer as the launcher's probes/probe.hpp describes."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from typing import Any

_REPEATS = 5


def _report(compute: Callable[[], list[float]]) -> None:
    hashes = [hashlib.sha256(repr(compute()).encode()).hexdigest()[:16] for _ in range(_REPEATS)]
    print("result", "", "", " ".join(hashes), sep="\t")


def _torch_sum() -> None:
    import torch

    # Whole numbers divide alike on any number of threads.
    values = (torch.arange(1 << 21) * 2654435761 % 1000003 - 500001).float() / 977
    _report(lambda: [float(values[: len(values) // part].sum()) for part in range(1, 9)])


def _torch_convolution() -> None:
    import torch

    if not torch.cuda.is_available():
        return print("skipped", "this PyTorch sees no CUDA device", sep="\t")
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    images = torch.randn(32, 32, 28, 28).cuda().requires_grad_()
    weights = torch.randn(64, 32, 3, 3).cuda().requires_grad_()

    def gradients() -> list[float]:
        output = torch.nn.functional.conv2d(images, weights, padding=1).flatten(1)
        found = torch.autograd.grad((output @ output.T).sum(), (images, weights))
        return [value for gradient in found for value in gradient.flatten().tolist()]

    _report(gradients)


def _jax_convolution() -> None:
    import jax

    if jax.default_backend() != "gpu":
        return print("skipped", "this JAX sees no CUDA device", sep="\t")
    images = jax.random.normal(jax.random.PRNGKey(0), (32, 32, 28, 28))
    weights = jax.random.normal(jax.random.PRNGKey(1), (64, 32, 3, 3))

    def loss(x: Any, w: Any) -> Any:
        output = jax.lax.conv(x, w, (1, 1), "SAME").reshape(len(x), -1)
        return (output @ output.T).sum()

    gradients = jax.jit(jax.grad(loss, (0, 1)))
    _report(lambda: [x for each in gradients(images, weights) for x in each.ravel().tolist()])


if __name__ == "__main__":
    {
        "torch-sum": _torch_sum,
        "torch-convolution": _torch_convolution,
        "jax-convolution": _jax_convolution,
    }[sys.argv[1]]()
