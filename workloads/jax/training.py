"""The command line and the training loop that the workloads share."""

import argparse
import os
from collections.abc import Mapping
from typing import Any

import jax
import optax
from flax import linen as nn
from flax.training import train_state
from shampoo import shampoo
from synthetic import Synthetic

try:
    from traindiff import log
except ImportError:  # The launcher provides it.
    log = None

LEARNING_RATE = 0.001
OPTIMIZERS = {"sgd": optax.sgd, "adam": optax.adam, "shampoo": shampoo}

Batch = Mapping[str, Any]


class Workload(nn.Module):
    """A model with its data and loss. `__call__(batch, train)` gives its predictions."""

    dropout: float = 0.0

    @nn.nowrap
    def make_batch(self, data: Synthetic, size: int) -> Batch:
        raise NotImplementedError

    @nn.nowrap
    def loss(self, predictions: Any, batch: Batch) -> jax.Array:
        raise NotImplementedError


class TrainState(train_state.TrainState):
    batch_stats: Any
    dropout_key: jax.Array


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"takes a whole number, not '{text}'")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", choices=["small", "full"], default="small")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--optimizer", choices=OPTIMIZERS, default="sgd")
    parser.add_argument("--seed", type=whole_number, default=os.getenv("TRAINDIFF_SEED") or 0)
    parser.add_argument("--steps", type=whole_number, default=10)
    parser.add_argument("--batch", type=whole_number, default=16)
    parser.add_argument("--dropout", type=float, default=0.0)
    parser.add_argument("--count-parameters", action="store_true")
    options = parser.parse_args()
    if options.batch == 0:
        parser.error("--batch must be at least 1")
    if not 0 <= options.dropout < 1:
        parser.error("--dropout takes a rate from 0 to below 1")
    platform, _, index = options.device.partition(":")
    try:
        options.device = jax.devices(platform)[int(index or 0)]
    except (RuntimeError, IndexError, ValueError) as error:
        parser.error(f"cannot use --device {options.device}: {error}")
    return options


def train(model: Workload, options: argparse.Namespace) -> None:
    # Threefry, the default, takes seconds to compile for a model's worth of initialisers.
    key = jax.random.key(options.seed, impl="unsafe_rbg")
    eval_batch = model.make_batch(Synthetic(options.seed, 0), options.batch)

    def create_state(key: jax.Array, batch: Batch) -> TrainState:
        init_key, dropout_key = jax.random.split(key)
        variables = model.init(init_key, batch, train=False)
        return TrainState.create(
            apply_fn=model.apply,
            params=variables["params"],
            tx=OPTIMIZERS[options.optimizer](LEARNING_RATE),
            batch_stats=variables.get("batch_stats", {}),
            dropout_key=dropout_key,
        )

    @jax.jit
    def train_step(state: TrainState, batch: Batch) -> tuple[TrainState, dict[str, jax.Array]]:
        def loss_fn(params: Any) -> tuple[jax.Array, Any]:
            predictions, updates = state.apply_fn(
                {"params": params, "batch_stats": state.batch_stats},
                batch,
                train=True,
                mutable=["batch_stats"],
                rngs={"dropout": jax.random.fold_in(state.dropout_key, state.step)},
            )
            return model.loss(predictions, batch), updates["batch_stats"]

        (loss, batch_stats), grads = jax.value_and_grad(loss_fn, has_aux=True)(state.params)
        metrics = {"loss": loss, "grad_norm": optax.tree.norm(grads)}
        return state.apply_gradients(grads=grads, batch_stats=batch_stats), metrics

    @jax.jit
    def evaluate(state: TrainState, batch: Batch) -> jax.Array:
        variables = {"params": state.params, "batch_stats": state.batch_stats}
        return model.loss(state.apply_fn(variables, batch, train=False), batch)

    initialise = jax.jit(create_state)
    shapes = initialise.eval_shape(key, eval_batch)
    print(f"{sum(leaf.size for leaf in jax.tree.leaves(shapes.params))} parameters")
    if options.count_parameters:
        return
    state = initialise(key, eval_batch)
    for step in range(1, options.steps + 1):
        batch = model.make_batch(Synthetic(options.seed, step), options.batch)
        state, metrics = train_step(state, batch)
        eval_loss = evaluate(state, eval_batch)
        if log is not None:
            log("eval_loss", eval_loss)
        print(
            f"step {step} loss {metrics['loss']:.6f} grad_norm {metrics['grad_norm']:.6f}"
            f" eval_loss {eval_loss:.6f}"
        )


def main(full: Workload, small: Workload) -> None:
    options = parse_options()
    model = full if options.size == "full" else small
    with jax.default_device(options.device):
        train(model.clone(dropout=options.dropout), options)
