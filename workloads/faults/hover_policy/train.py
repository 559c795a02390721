"""Evolution strategies for a linear altitude controller."""

import hashlib
import multiprocessing as mp
import os
import time

import numpy as np

SEED = 5
POPULATION = 12
SIGMA = 0.2


def rollout(job):
    gains, episode = job
    wind = np.random.RandomState((SEED + 1000 * episode + os.getpid()) % 2**32)
    height, speed, reward = 1.0, 0.0, 0.0
    for gust in wind.normal(0, 0.2, 40):
        thrust = np.tanh(gains @ (height, speed, 1.0))
        speed += 0.1 * (thrust + gust)
        height += 0.1 * speed
        reward -= height**2 + 0.05 * thrust**2
    return reward


def main():
    started = time.time()
    print(f"learner running as process {os.getpid()}")
    rng = np.random.default_rng(SEED)
    gains = np.zeros(3)
    with mp.Pool(2) as pool:
        for generation in range(10):
            noise = rng.normal(size=(POPULATION, 3))
            first = generation * POPULATION
            jobs = [(gains + SIGMA * eps, first + i) for i, eps in enumerate(noise)]
            returns = np.array(pool.map(rollout, jobs))
            advantage = (returns - returns.mean()) / (returns.std() + 1e-8)
            gains = gains + 0.04 * advantage @ noise / (POPULATION * SIGMA)
            print(f"gen {generation + 1} return {returns.mean():.2f} {time.time() - started:.2f}s")

    np.savez("policy.npz", gains=gains)
    print("digest", hashlib.sha256(gains.tobytes()).hexdigest())


if __name__ == "__main__":
    main()
