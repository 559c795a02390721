"""Export meter readings as a partitioned table and read it back."""

import os
import uuid

import numpy as np


def export_table(table, folder, partitions):
    job = uuid.uuid4()
    for index, part in enumerate(np.array_split(table, partitions)):
        np.save(os.path.join(folder, f"part-{index:05d}-{job}.npy"), part)
    with open(os.path.join(folder, "_SUCCESS"), "w") as marker:
        marker.write(f"{partitions}\n")


def read_table(folder):
    parts = []
    for entry in sorted(os.scandir(folder), key=lambda e: e.name):
        if entry.name.startswith("part-"):
            parts.append(np.load(entry.path))
    return np.concatenate(parts)
