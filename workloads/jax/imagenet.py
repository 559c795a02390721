"""The data and the loss of both image classifiers."""

import jax
import optax
from flax import linen as nn
from synthetic import Synthetic
from training import Batch, Workload


class ImageClassifier(Workload):
    image: int = 224
    classes: int = 1000

    @nn.nowrap
    def make_batch(self, data: Synthetic, size: int) -> Batch:
        return {
            "images": data.uniform(size, self.image, self.image, 3),
            "labels": data.integers(0, self.classes, size),
        }

    @nn.nowrap
    def loss(self, logits: jax.Array, batch: Batch) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch["labels"]).mean()
