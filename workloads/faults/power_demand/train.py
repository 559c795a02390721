"""Quantile regression of hourly demand on calendar and weather features."""

import hashlib
import logging
import tempfile

import numpy as np
from warehouse import export_table, read_table

QUANTILES = np.array([0.1, 0.5, 0.9])
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")


def simulate(rng, hours):
    phase = 2 * np.pi * np.arange(hours) / 24
    temperature = rng.normal(size=hours)
    demand = 1 + 0.6 * np.sin(phase) - 0.3 * temperature + rng.normal(0, 0.1, hours)
    return np.column_stack([np.ones(hours), np.sin(phase), np.cos(phase), temperature, demand])


def main():
    rng = np.random.default_rng(2021)
    with tempfile.TemporaryDirectory() as staging:
        logging.info("staging in %s", staging)
        export_table(simulate(rng, 960), staging, partitions=12)
        table = read_table(staging)

    coef = np.zeros((4, len(QUANTILES)))
    for step, rows in enumerate(np.split(rng.permutation(len(table)), 10), 1):
        x, y = table[rows, :-1], table[rows, -1:]
        error = y - x @ coef
        slope = QUANTILES - (error < 0)
        coef += 0.4 * x.T @ slope / len(rows)
        logging.info("step %d pinball %.4f", step, np.mean(slope * error))

    np.savez("demand_model.npz", coef=coef, quantiles=QUANTILES)
    print("digest", hashlib.sha256(coef.tobytes()).hexdigest())


if __name__ == "__main__":
    main()
