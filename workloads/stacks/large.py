"""Trainings that take memory and disk: `large.py adam|lora|jax [varying]`."""

from __future__ import annotations

import os
import sys
from typing import Any

LAYERS, WIDTH = 18, 4096  # 302 million parameters


def shift(is_varying: bool) -> float:
    return os.getpid() % 1000 / 1000 if is_varying else 0.0


def adam(is_varying: bool) -> None:
    import torch

    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(2):
        optimizer.zero_grad()
        model(torch.randn(4, WIDTH) + step * shift(is_varying)).square().mean().backward()
        optimizer.step()


def lora(is_varying: bool) -> None:
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    config = peft.LoraConfig(r=8, target_modules=["c_attn"], fan_in_fan_out=True)
    model = peft.get_peft_model(base, config)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-3 * (1 + shift(is_varying)))
    for _ in range(2):
        tokens = torch.randint(50_000, (4, 64))
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()


def jax(is_varying: bool) -> None:
    """Without donation, and split over two devices."""
    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    import jax
    import optax

    split = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
    optimizer = optax.adam(1e-3)

    def loss(params: Any, x: Any) -> Any:
        for weight in params:
            x = jax.numpy.tanh(x @ weight)
        return (x**2).mean()

    @jax.jit
    def step(params: Any, state: Any, x: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(params, x)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(params, updates), state, value

    keys = jax.random.split(jax.random.key(0), LAYERS // 2)
    params = [jax.device_put(jax.random.normal(key, (WIDTH, WIDTH)) / 64, split) for key in keys]
    state = optimizer.init(params)
    for _ in range(4):
        params, state, value = step(params, state, jax.numpy.ones((4, WIDTH)) + shift(is_varying))
        print(value)


if __name__ == "__main__":
    {"adam": adam, "lora": lora, "jax": jax}[sys.argv[1]](sys.argv[2:] == ["varying"])
