"""What both speech models share. A mask is true where a sample, frame or label is not padding."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from layers import XavierDense, xavier
from synthetic import Synthetic
from training import Batch, Workload

FRAME, HOP, FFT, MELS = 400, 160, 512, 80


def mel_filters() -> np.ndarray:
    def mel(hertz: np.ndarray) -> np.ndarray:
        return 1127 * np.log1p(hertz / 700)

    edges = np.linspace(*mel(np.array([125, 7600])), MELS + 2)
    bins = mel(np.linspace(0, 8000, FFT // 2 + 1))[:, None]
    return np.maximum(0, 1 - np.abs(bins - edges[1:-1]) / (edges[1] - edges[0]))


def log_mel_frames(audio: jax.Array, mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    starts = np.arange(0, audio.shape[1] - FRAME, HOP)
    samples = starts[:, None] + np.arange(FRAME + 1)
    frames = (audio / 2**15)[:, samples]
    emphasised = jnp.concatenate(
        [0.03 * frames[..., :1], frames[..., 1:FRAME] - 0.97 * frames[..., : FRAME - 1]], axis=-1
    )
    power = jnp.abs(jnp.fft.rfft(emphasised * np.hanning(FRAME + 1)[:-1], FFT)) ** 2
    features = jnp.log(jnp.maximum(power @ mel_filters(), 1e-5))
    # Near the mean and the deviation of the synthetic audio.
    return (features - np.linspace(-3, 4, MELS)) / 2, mask[:, samples].any(axis=-1)


class LayerNorm(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        scale = self.param("scale", nn.initializers.zeros, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        centred = x - x.mean(axis=-1, keepdims=True)
        variance = jnp.mean(centred**2, axis=-1, keepdims=True)
        return centred * jax.lax.rsqrt(variance + 1e-6) * (1 + scale) + bias


class BatchNorm(nn.Module):
    momentum: float = 0.999

    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array, train: bool) -> jax.Array:
        scale = self.param("scale", nn.initializers.zeros, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, x.shape[-1:])
        running_var = self.variable("batch_stats", "var", jnp.ones, x.shape[-1:])
        valid = mask[..., None]
        mean, variance = running_mean.value, running_var.value
        if train:
            mean = jnp.mean(x, axis=(0, 1), where=valid)
            variance = jnp.mean((x - mean) ** 2, axis=(0, 1), where=valid)
            running_mean.value = self.momentum * running_mean.value + (1 - self.momentum) * mean
            running_var.value = self.momentum * running_var.value + (1 - self.momentum) * variance
        return ((x - mean) * jax.lax.rsqrt(variance + 0.001) * (1 + scale) + bias) * valid


class Subsample(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array) -> tuple[jax.Array, jax.Array]:
        x = x[..., None]
        for _ in range(2):
            mask = mask[:, ::2]
            x = nn.relu(nn.Conv(self.width, (3, 3), 2, kernel_init=xavier)(x))
            x *= mask[:, :, None, None]
        return XavierDense(self.width)(x.reshape(*x.shape[:2], -1)), mask


class SpeechRecogniser(Workload):
    samples: int = 320_000
    labels: int = 256
    vocabulary: int = 1024
    width: int = 512

    @nn.nowrap
    def make_batch(self, data: Synthetic, size: int) -> Batch:
        audio_mask = data.mask(3 * self.samples // 4, size, self.samples)
        label_mask = data.mask(self.labels // 2, size, self.labels)
        return {
            "audio": np.where(audio_mask, 4096 * data.uniform(size, self.samples), 0),
            "audio_mask": audio_mask,
            "labels": data.integers(1, self.vocabulary, size, self.labels) * label_mask,
        }

    @nn.nowrap
    def encode(self, x: jax.Array, mask: jax.Array, train: bool) -> jax.Array:
        raise NotImplementedError

    @nn.compact
    def __call__(self, batch: Batch, train: bool) -> tuple[jax.Array, jax.Array]:
        x, mask = Subsample(self.width)(*log_mel_frames(batch["audio"], batch["audio_mask"]))
        return XavierDense(self.vocabulary)(LayerNorm()(self.encode(x, mask, train))), mask

    @nn.nowrap
    def loss(self, predictions: tuple[jax.Array, jax.Array], batch: Batch) -> jax.Array:
        logits, mask = predictions
        label_mask = batch["labels"] > 0
        losses = optax.ctc_loss(logits, 1.0 - mask, batch["labels"], 1.0 - label_mask)
        return losses.sum() / label_mask.sum()
