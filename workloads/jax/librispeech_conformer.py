"""A Conformer speech recogniser."""

import jax
import numpy as np
from flax import linen as nn
from layers import XavierDense, sinusoids, xavier
from librispeech import BatchNorm, LayerNorm, SpeechRecogniser
from training import main


class FeedForward(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array) -> jax.Array:
        y = nn.swish(XavierDense(4 * x.shape[-1])(LayerNorm()(x))) * mask[..., None]
        return XavierDense(x.shape[-1])(y) * mask[..., None]


class QueryScaler(nn.Module):
    @nn.compact
    def __call__(self, query: jax.Array) -> jax.Array:
        scale = self.param("scale", nn.initializers.zeros, query.shape[-1:])
        return query * (1.442695041 * nn.softplus(scale))


class SelfAttention(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array) -> jax.Array:
        scaler = QueryScaler()

        def attend(query: jax.Array, key: jax.Array, value: jax.Array) -> jax.Array:
            return nn.dot_product_attention(scaler(query), key, value, mask=mask[:, None, None, :])

        x = LayerNorm()(x)
        return nn.MultiHeadAttention(self.heads, kernel_init=xavier, attention_fn=attend)(x)


class Convolution(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array, train: bool) -> jax.Array:
        width = x.shape[-1]
        x = LayerNorm()(x)
        x = XavierDense(width)(x) * nn.sigmoid(XavierDense(width)(x)) * mask[..., None]
        x = nn.Conv(width, (5,), feature_group_count=width, use_bias=False, kernel_init=xavier)(x)
        return XavierDense(width)(nn.swish(BatchNorm()(x, mask, train)))


class ConformerBlock(nn.Module):
    heads: int
    dropout: float

    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array, train: bool) -> jax.Array:
        dropout = nn.Dropout(self.dropout, deterministic=not train)
        x += 0.5 * dropout(FeedForward()(x, mask))
        x += dropout(SelfAttention(self.heads)(x, mask))
        x += dropout(Convolution()(x, mask, train))
        x += 0.5 * dropout(FeedForward()(x, mask))
        return LayerNorm()(x)


class Conformer(SpeechRecogniser):
    heads: int = 8
    depth: int = 4

    @nn.nowrap
    def encode(self, x: jax.Array, mask: jax.Array, train: bool) -> jax.Array:
        x += sinusoids(np.arange(x.shape[1]), self.width)
        x = nn.Dropout(self.dropout, deterministic=not train)(x)
        for _ in range(self.depth):
            x = ConformerBlock(self.heads, self.dropout)(x, mask, train)
        return x


if __name__ == "__main__":
    main(
        full=Conformer(),
        small=Conformer(samples=10_481, labels=6, vocabulary=32, width=32, heads=4, depth=2),
    )
