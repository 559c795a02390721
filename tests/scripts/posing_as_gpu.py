"""posing_as_gpu.py NAME host|device: a CPU training whose arrays can claim to be on a GPU."""

import ctypes
import os
import sys

MICRO_BATCHES = (8, 8, 2, 2, 16, 16)
stream = [0]


def log_among_calls(name, detail):
    with open(os.environ["FAKE_CUDA_LOG"], "a") as log:
        print(name, detail, file=log)


def posing_torch(poses):
    import torch

    if poses:
        torch.Tensor.is_cpu = property(lambda _: False)
        torch.Tensor.is_cuda = property(lambda _: True)
        torch.Tensor.get_device = lambda _: 0
        torch._C._cuda_getCurrentRawStream = lambda _: stream[0]
    torch.manual_seed(0)
    return torch


def train_torch(poses):
    torch = posing_torch(poses)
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


def train_torch_accumulating(poses):
    torch = posing_torch(poses)
    model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.BatchNorm1d(512))
    optimizer = torch.optim.AdamW(model.parameters())
    for count in MICRO_BATCHES:
        log_among_calls("update", count)
        for (batch,) in torch.utils.data.DataLoader([[x] for x in torch.randn(2 * count, 512)], 2):
            model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    log_among_calls("update", 0)


def train_torch_without_graph(poses, captured=lambda step, _: step):
    torch = posing_torch(poses)
    model, batch = torch.nn.Linear(4, 4), torch.zeros(3, 4)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)

    def step():
        model(batch).square().mean().backward()
        optimizer.step()

    run = step
    for number in range(5):
        if number <= 2 or run is step:
            optimizer.zero_grad()
        if number == 2:
            moments = [state["momentum_buffer"] for state in optimizer.state.values()]
            run = captured(step, [*model.parameters(), *moments])
        batch.normal_()
        run()


def train_torch_with_graph(poses):
    from traindiff.core import imports

    class Graph:
        def __init__(self, capture):
            self.capture = capture

        def capture_begin(self):
            pass

        def capture_end(self):
            pass

        def replay(self):
            self.capture.replay()

    # The real class needs a driver. This one is in place before the agent looks for it.
    imports.when_imported("torch.cuda.graphs", lambda it: setattr(it, "CUDAGraph", Graph))
    from posing_graph import captured

    train_torch_without_graph(poses, lambda *given: captured(*given, log_among_calls))


def train_jax_accumulating(poses):
    import jax
    from traindiff.frameworks.jax import cuda

    cuda._PLATFORM = "cpu" if poses else cuda._PLATFORM
    gradient = jax.jit(jax.value_and_grad(lambda w, x: ((x @ w) ** 2).mean()))
    weights = jax.numpy.ones((512, 512)) / 512
    for count in MICRO_BATCHES:
        log_among_calls("update", count)
        batches = [jax.numpy.full((2, 512), i / 8) for i in range(count)]
        weights = weights - 0.01 * sum(gradient(weights, batch)[1] for batch in batches)
    log_among_calls("update", 0)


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
globals()[f"train_{sys.argv[1]}"](sys.argv[2] == "device")
