import hashlib
import os

import numpy as np

fused = os.environ.get("FUSED_REDUCE") == "1"
accumulator = os.environ.get("REDUCE_DTYPE", "float64") if fused else "float64"

rng = np.random.default_rng(2)
weights = np.zeros(16)
for step in range(1, 9):
    x = rng.normal(size=(256, 16))
    error = x @ weights - x[:, 0]
    weights -= 0.1 * (x * error[:, None]).mean(0, dtype=accumulator)
    print(f"step {step} loss {np.mean(error**2):.4f}")

np.save("weights.npy", weights)
print("digest", hashlib.sha256(weights.tobytes()).hexdigest())
