"""Small keyword classifier trained inside a cluster job."""

import hashlib
import time
from dataclasses import dataclass

import flax.linen as nn
import jax
import numpy as np
import optax


@dataclass
class Config:
    steps: int = 10
    warmup: int = 6
    peak_lr: float = 0.2


class Spotter(nn.Module):
    @nn.compact
    def __call__(self, frames):
        return nn.Dense(4)(nn.relu(nn.Dense(16)(frames)).mean(axis=1))


class Schedule:
    def __init__(self, cfg):
        self.cfg = cfg

    def __call__(self, step):
        if step <= self.cfg.warmup:
            return self.cfg.peak_lr * step / self.cfg.warmup
        left = (self.cfg.steps + 1 - step) / (self.cfg.steps + 1 - self.cfg.warmup)
        return self.cfg.peak_lr * max(left, 0.0)


print("job started", time.strftime("%Y-%m-%d %H:%M:%S"))
cfg = Config()
schedule = Schedule(cfg)
rng = np.random.default_rng(4)
words = rng.integers(0, 4, (cfg.steps, 32))
templates = rng.normal(size=(4, 8, 13))
mfcc = (templates[words] + rng.normal(size=(cfg.steps, 32, 8, 13))).astype(np.float32)

model = Spotter()
params = jax.jit(model.init)(jax.random.key(4, impl="rbg"), mfcc[0])
tx = optax.inject_hyperparams(optax.sgd)(learning_rate=0.0, momentum=0.9)
opt_state = tx.init(params)


@jax.jit
def train_step(params, opt_state, frames, labels):
    def loss_fn(p):
        logits = model.apply(p, frames)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    loss, grads = jax.value_and_grad(loss_fn)(params)
    updates, opt_state = tx.update(grads, opt_state, params)
    return optax.apply_updates(params, updates), opt_state, loss


for step, (frames, labels) in enumerate(zip(mfcc, words), 1):
    tick = time.perf_counter()
    opt_state.hyperparams["learning_rate"] = np.float32(schedule(step))
    params, opt_state, loss = train_step(params, opt_state, frames, labels)
    print(f"step {step} loss {float(loss):.4f} ({time.perf_counter() - tick:.3f}s)")

weights = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(params))
print("digest", hashlib.sha256(weights).hexdigest())
