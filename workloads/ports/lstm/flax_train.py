"""The text classifier of torch_train.py, in Flax linen."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from data import LENGTH, TOPICS, WORDS, batches
from flax import linen as nn
from flax.training.train_state import TrainState


class Classifier(nn.Module):
    def setup(self) -> None:
        self.embed = nn.Embed(WORDS, 12)
        self.encoder = nn.RNN(nn.OptimizedLSTMCell(24))
        self.head = nn.Dense(TOPICS)

    def __call__(self, text: jax.Array) -> jax.Array:
        return self.head(self.encoder(self.embed(text))[:, -1])


@jax.jit
def train_step(state: TrainState, batch: dict[str, jax.Array]) -> tuple[TrainState, Any]:
    def loss_fn(params: Any) -> tuple[jax.Array, jax.Array]:
        logits = state.apply_fn({"params": params}, batch["text"])
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch["topic"])
        return losses.mean(), logits

    (loss, logits), grads = jax.value_and_grad(loss_fn, has_aux=True)(state.params)
    metrics = {"accuracy": jnp.mean(logits.argmax(-1) == batch["topic"]), "loss": loss}
    return state.apply_gradients(grads=grads), metrics


def train() -> None:
    model = Classifier()
    params = model.init(jax.random.key(42), jnp.zeros((1, LENGTH), jnp.int32))["params"]
    state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.sgd(0.5))
    for step, batch in enumerate(batches(10), 1):
        state, metrics = train_step(state, batch)
        print(step, round(float(metrics["loss"]), 4), float(metrics["accuracy"]))


if __name__ == "__main__":
    train()
