"""The vision transformer ViT-S/16."""

import jax
import numpy as np
from flax import linen as nn
from imagenet import ImageClassifier
from layers import XavierDense, sinusoids, xavier
from training import Batch, main


class EncoderBlock(nn.Module):
    heads: int
    dropout: float

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        width = x.shape[-1]
        dropout = nn.Dropout(self.dropout, deterministic=not train)
        y = nn.LayerNorm()(x)
        x += dropout(nn.MultiHeadDotProductAttention(self.heads, kernel_init=xavier)(y))
        y = nn.gelu(XavierDense(4 * width)(nn.LayerNorm()(x)))
        return x + dropout(XavierDense(width)(dropout(y)))


class ViT(ImageClassifier):
    patch: int = 16
    width: int = 384
    heads: int = 6
    depth: int = 12

    @nn.compact
    def __call__(self, batch: Batch, train: bool) -> jax.Array:
        side = self.image // self.patch
        rows, columns = np.divmod(np.arange(side * side), side)
        positions = np.hstack([sinusoids(along, self.width // 2) for along in (columns, rows)])
        x = nn.Conv(self.width, (self.patch, self.patch), self.patch, "VALID")(batch["images"])
        x = x.reshape(len(x), side * side, self.width) + positions
        x = nn.Dropout(self.dropout, deterministic=not train)(x)
        for _ in range(self.depth):
            x = EncoderBlock(self.heads, self.dropout)(x, train)
        x = nn.tanh(nn.Dense(self.width)(nn.LayerNorm()(x).mean(axis=1)))
        return nn.Dense(self.classes, kernel_init=nn.initializers.zeros)(x)


if __name__ == "__main__":
    main(full=ViT(), small=ViT(image=32, classes=10, patch=4, width=64, heads=4, depth=2))
