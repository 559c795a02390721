"""ResNet-50."""

import functools

import jax
from flax import linen as nn
from imagenet import ImageClassifier
from training import Batch, main

BatchNorm = functools.partial(nn.BatchNorm, momentum=0.9, epsilon=1e-5)


def conv(features: int, kernel: int, stride: int = 1) -> nn.Conv:
    return nn.Conv(features, (kernel, kernel), stride, padding=kernel // 2, use_bias=False)


class Bottleneck(nn.Module):
    width: int
    stride: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        norm = functools.partial(BatchNorm, use_running_average=not train)
        y = nn.relu(norm()(conv(self.width, 1)(x)))
        y = nn.relu(norm()(conv(self.width, 3, self.stride)(y)))
        y = norm(scale_init=nn.initializers.zeros)(conv(4 * self.width, 1)(y))
        if x.shape != y.shape:
            x = norm()(conv(4 * self.width, 1, self.stride)(x))
        return nn.relu(y + x)


class ResNet(ImageClassifier):
    width: int = 64
    blocks: tuple[int, ...] = (3, 4, 6, 3)

    @nn.compact
    def __call__(self, batch: Batch, train: bool) -> jax.Array:
        x = conv(self.width, 7, 2)(batch["images"])
        x = nn.relu(BatchNorm(use_running_average=not train)(x))
        x = nn.max_pool(x, (3, 3), strides=(2, 2), padding=((1, 1), (1, 1)))
        for stage, count in enumerate(self.blocks):
            for block in range(count):
                x = Bottleneck(self.width << stage, 2 if stage > 0 and block == 0 else 1)(x, train)
        return nn.Dense(self.classes, kernel_init=nn.initializers.normal(0.01))(x.mean((1, 2)))


if __name__ == "__main__":
    main(full=ResNet(), small=ResNet(image=64, classes=10, width=8, blocks=(2, 1, 1, 1)))
