"""Trains on small files in turns: `python _reading_training.py FOLDER SOCKET`.

It answers each range of file numbers with the time that reading and training on them took.
"""

from __future__ import annotations

import sys
import time
from multiprocessing.connection import Client

import numpy as np


def main(folder: str, socket: str) -> None:
    weights = np.zeros(64, dtype="float32")
    with Client(socket) as launcher:
        while numbers := launcher.recv():
            start = time.perf_counter()
            for number in numbers:
                sample = np.load(f"{folder}/{number // 1000}/{number}.npy")
                weights -= 0.01 * (weights @ sample - 1) * sample
            launcher.send(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
