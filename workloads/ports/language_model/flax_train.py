"""The causal transformer of torch_train.py, in Flax linen."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from data import CONTEXT, VOCAB, batches
from flax import linen as nn

WIDTH, HEADS, LAYERS = 32, 4, 2


class DecoderLayer(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array) -> jax.Array:
        h = nn.LayerNorm(epsilon=1e-5)(x)
        x = x + nn.MultiHeadDotProductAttention(HEADS)(h, mask=mask)
        h = nn.Dense(4 * WIDTH)(nn.LayerNorm(epsilon=1e-5)(x))
        return x + nn.Dense(WIDTH)(nn.gelu(h, approximate=False))


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        x = nn.Embed(VOCAB, WIDTH, name="tokens")(tokens)
        x += nn.Embed(CONTEXT, WIDTH, name="positions")(jnp.arange(tokens.shape[1]))
        mask = nn.make_causal_mask(tokens)
        for _ in range(LAYERS):
            x = DecoderLayer()(x, mask)
        return nn.Dense(VOCAB, use_bias=False, name="logits")(nn.LayerNorm(epsilon=1e-5)(x))


def main() -> None:
    model = Transformer()
    params = jax.jit(model.init)(jax.random.key(0), jnp.zeros((1, CONTEXT), jnp.int32))
    tx = optax.adamw(3e-3, b1=0.9, b2=0.95, weight_decay=0.1)
    opt_state = tx.init(params)

    def loss_fn(params: Any, inputs: jax.Array, targets: jax.Array) -> jax.Array:
        logits = model.apply(params, inputs)
        return optax.softmax_cross_entropy_with_integer_labels(logits, targets).mean()

    @jax.jit
    def update(params: Any, opt_state: Any, batch: Any) -> tuple[Any, Any, jax.Array]:
        loss, grads = jax.value_and_grad(loss_fn)(params, *batch)
        updates, opt_state = tx.update(grads, opt_state, params)
        return optax.apply_updates(params, updates), opt_state, loss

    for step, batch in enumerate(batches(10), 1):
        params, opt_state, loss = update(params, opt_state, batch)
        print(f"step {step}: loss {loss:.4f}")


if __name__ == "__main__":
    main()
