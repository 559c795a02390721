"""A DeepSpeech speech recogniser."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from layers import XavierDense
from librispeech import BatchNorm, SpeechRecogniser
from training import main

Carry = tuple[jax.Array, jax.Array]


class LSTMCell(nn.RNNCellBase):
    """Has two biases for each gate, as cuDNN's LSTM does; Flax's own cells have one."""

    features: int
    num_feature_axes = 1

    @nn.compact
    def __call__(self, carry: Carry, x: jax.Array) -> tuple[Carry, jax.Array]:
        cell, hidden = carry
        gates = XavierDense(4 * self.features, name="input")(x)
        gates += XavierDense(4 * self.features, name="recurrent")(hidden)
        i, f, g, o = jnp.split(gates, 4, axis=-1)
        cell = nn.sigmoid(f) * cell + nn.sigmoid(i) * nn.tanh(g)
        hidden = nn.sigmoid(o) * nn.tanh(cell)
        return (cell, hidden), hidden

    @nn.nowrap
    def initialize_carry(self, rng: jax.Array, input_shape: tuple[int, ...]) -> Carry:
        zeros = jnp.zeros((*input_shape[:-1], self.features))
        return zeros, zeros


class BiLSTM(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, mask: jax.Array) -> jax.Array:
        directions = [nn.RNN(LSTMCell(x.shape[-1] // 2, name=n)) for n in ("forward", "backward")]
        return nn.Bidirectional(*directions)(x, seq_lengths=mask.sum(axis=1)) * mask[..., None]


class DeepSpeech(SpeechRecogniser):
    lstm_blocks: int = 6
    dense_blocks: int = 3

    @nn.nowrap
    def encode(self, x: jax.Array, mask: jax.Array, train: bool) -> jax.Array:
        dropout = nn.Dropout(self.dropout, deterministic=not train)
        x = dropout(x)
        for _ in range(self.lstm_blocks):
            x += BiLSTM()(BatchNorm()(x, mask, train), mask)
        for _ in range(self.dense_blocks):
            y = XavierDense(self.width)(BatchNorm()(x, mask, train))
            x += dropout(nn.relu(y) * mask[..., None])
        return x


if __name__ == "__main__":
    main(
        full=DeepSpeech(),
        small=DeepSpeech(
            samples=10_481, labels=6, vocabulary=32, width=32, lstm_blocks=2, dense_blocks=1
        ),
    )
