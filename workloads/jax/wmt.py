"""An encoder-decoder transformer for translation. Token 0 is padding."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from layers import XavierDense, sinusoids, xavier
from synthetic import Synthetic
from training import Batch, Workload, main

Attention = functools.partial(nn.MultiHeadDotProductAttention, kernel_init=xavier, use_bias=False)


class Block(nn.Module):
    heads: int
    dropout: float
    train: bool

    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array, *source: jax.Array) -> jax.Array:
        """A decoder's `source` is the encoder's output and its mask."""
        width = x.shape[-1]
        dropout = nn.Dropout(self.dropout, deterministic=not self.train)
        x += dropout(Attention(self.heads)(nn.LayerNorm()(x), mask=mask))
        if source:
            memory, memory_mask = source
            x += dropout(Attention(self.heads)(nn.LayerNorm()(x), memory, mask=memory_mask))
        y = dropout(nn.relu(XavierDense(width)(nn.LayerNorm()(x))))
        return x + dropout(XavierDense(width)(y))


class Stack(nn.Module):
    depth: int
    heads: int
    dropout: float
    train: bool

    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array, *source: jax.Array) -> jax.Array:
        x += sinusoids(np.arange(x.shape[1]), x.shape[2])
        x = nn.Dropout(self.dropout, deterministic=not self.train)(x)
        for _ in range(self.depth):
            x = Block(self.heads, self.dropout, self.train)(x, mask, *source)
        return nn.LayerNorm()(x)


class Transformer(Workload):
    vocabulary: int = 32000
    length: int = 256
    width: int = 1024
    heads: int = 16
    depth: int = 6

    @nn.nowrap
    def make_batch(self, data: Synthetic, size: int) -> Batch:
        def sentences() -> np.ndarray:
            tokens = data.integers(1, self.vocabulary, size, self.length)
            return tokens * data.mask(self.length // 4, size, self.length)

        return {"inputs": sentences(), "targets": sentences()}

    @nn.compact
    def __call__(self, batch: Batch, train: bool) -> jax.Array:
        inputs, targets = batch["inputs"], batch["targets"]
        embed = nn.Embed(self.vocabulary, self.width, embedding_init=nn.initializers.normal(1.0))
        stack = functools.partial(Stack, self.depth, self.heads, self.dropout, train)
        input_mask = (inputs > 0)[:, None, None, :]
        target_mask = nn.combine_masks(
            (targets > 0)[:, None, None, :], nn.make_causal_mask(targets)
        )
        memory = stack(name="encoder")(embed(inputs), input_mask)
        shifted = jnp.pad(targets[:, :-1], ((0, 0), (1, 0)))
        x = stack(name="decoder")(embed(shifted), target_mask, memory, input_mask)
        return embed.attend(x) / math.sqrt(self.width)

    @nn.nowrap
    def loss(self, logits: jax.Array, batch: Batch) -> jax.Array:
        smoothed = optax.smooth_labels(nn.one_hot(batch["targets"], self.vocabulary), 0.1)
        weights = batch["targets"] > 0
        losses = optax.softmax_cross_entropy(logits, smoothed) * weights
        return losses.sum() / weights.sum()


if __name__ == "__main__":
    main(
        full=Transformer(), small=Transformer(vocabulary=512, length=32, width=64, heads=4, depth=2)
    )
