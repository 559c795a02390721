"""A U-Net that restores MRI slices."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from synthetic import Synthetic
from training import Batch, Workload, main


def normalise_and_activate(x: jax.Array) -> jax.Array:
    return nn.leaky_relu(nn.InstanceNorm(epsilon=1e-5, use_bias=False, use_scale=False)(x), 0.2)


class ConvBlock(nn.Module):
    channels: int
    dropout: float

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        for _ in range(2):
            x = normalise_and_activate(nn.Conv(self.channels, (3, 3), use_bias=False)(x))
            x = nn.Dropout(self.dropout, broadcast_dims=(1, 2), deterministic=not train)(x)
        return x


class UpBlock(nn.Module):
    dropout: float

    @nn.compact
    def __call__(self, x: jax.Array, saved: jax.Array, train: bool) -> jax.Array:
        _, height, width, channels = saved.shape
        x = normalise_and_activate(nn.ConvTranspose(channels, (2, 2), (2, 2), use_bias=False)(x))
        missing = ((0, 0), (0, height - x.shape[1]), (0, width - x.shape[2]), (0, 0))
        x = jnp.concatenate([jnp.pad(x, missing, "reflect"), saved], axis=-1)
        return ConvBlock(channels, self.dropout)(x, train)


class UNet(Workload):
    image: int = 320
    channels: int = 32
    levels: int = 4

    @nn.nowrap
    def make_batch(self, data: Synthetic, size: int) -> Batch:
        targets = data.uniform(size, self.image, self.image, 1)
        return {"inputs": targets + data.uniform(*targets.shape) / 2, "targets": targets}

    @nn.compact
    def __call__(self, batch: Batch, train: bool) -> jax.Array:
        x, saved = batch["inputs"], []
        for level in range(self.levels):
            saved.append(ConvBlock(self.channels << level, self.dropout)(x, train))
            x = nn.avg_pool(saved[-1], (2, 2), strides=(2, 2))
        x = ConvBlock(self.channels << self.levels, self.dropout)(x, train)
        for skip in reversed(saved):
            x = UpBlock(self.dropout)(x, skip, train)
        return nn.Conv(1, (1, 1))(x)

    @nn.nowrap
    def loss(self, images: jax.Array, batch: Batch) -> jax.Array:
        return jnp.abs(images - batch["targets"]).mean()


if __name__ == "__main__":
    main(full=UNet(), small=UNet(image=32, channels=8, levels=2))
