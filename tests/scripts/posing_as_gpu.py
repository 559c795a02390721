"""posing_as_gpu.py torch|jax host|device: a CPU training whose arrays can claim to be on a GPU."""

import ctypes
import sys


def train_torch(poses):
    import torch

    stream = [0]
    if poses:
        torch.Tensor.is_cpu = property(lambda _: False)
        torch.Tensor.is_cuda = property(lambda _: True)
        torch.Tensor.get_device = lambda _: 0
        torch._C._cuda_getCurrentRawStream = lambda _: stream[0]
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(4, 4, 3, padding=1) for _ in range(6)]
    model = torch.nn.Sequential(*layers, torch.nn.BatchNorm2d(4))
    model = model.to(memory_format=torch.channels_last)
    model.register_buffer("slice", torch.arange(9000.0).reshape(90, 100)[1:, 3::2])
    model.register_buffer("conjugate", torch.tensor([1 + 2j]).conj())
    model.register_buffer("empty", torch.zeros(0, 3))
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(4):
        stream[0] = 55 if step >= 2 else 0
        optimizer.zero_grad()
        model(torch.randn(2, 4, 5, 5))[:, :, ::2].exp().sum().backward()
        optimizer.step()


def train_jax(poses):
    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax.experimental.layout import Format, Layout
    from traindiff.frameworks.jax import cuda

    if poses:
        cuda._PLATFORM = "cpu"
    weights = {f"w{i}": jnp.asarray(np.arange(15.0).reshape(3, 5) / (i + 9)) for i in range(32)}
    weights["half"] = jnp.asarray(np.ones(3), jnp.bfloat16)
    column_major = Format(Layout((1, 0)), weights["w0"].sharding)
    weights["w0"] = jax.device_put(weights["w0"], column_major)

    def loss(weights, batch):
        return sum(((w * batch) ** 2).sum() for w in weights.values())

    @jax.jit
    def update(weights, batch):
        value, gradients = jax.value_and_grad(loss)(weights, batch)
        return jax.tree.map(lambda w, g: w - 0.01 * g, weights, gradients), value

    for step in range(4):
        weights, _ = update(weights, jnp.float32(step + 1))


if sys.argv[2] == "device":
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
{"torch": train_torch, "jax": train_jax}[sys.argv[1]](sys.argv[2] == "device")
