"""What the tests of `diff` and `hash` share."""

from pathlib import Path

import numpy as np
import xxhash

DATA = Path(__file__).resolve().parent / "data"
CORPUS = DATA / "checkpoints"


def digest(array):
    """The documented digest, computed without traindiff."""
    data = np.asarray(array, array.dtype.newbyteorder("=")).tobytes()
    chunks = (data[start : start + 16384] for start in range(0, len(data), 16384))
    hashes = b"".join(xxhash.xxh3_64_intdigest(chunk).to_bytes(8, "little") for chunk in chunks)
    return xxhash.xxh3_128_hexdigest(hashes)


def entry(array, dtype=None):
    return digest(array), f"{dtype or array.dtype.name}[{','.join(map(str, array.shape))}]"


def contents(work, path):
    """What `hash` finds in a checkpoint: each tensor's digest and type, by name."""
    result = work.run("hash", path)
    assert result.status == 0, result
    lines = result.stdout.splitlines()[1:-1]
    rows = [line.split("  ", 2) for line in lines if not line.startswith("attribute ")]
    return {name: (hashed, kind) for hashed, kind, name in rows}


def assert_holds(work, path, arrays):
    assert contents(work, path) == {name: entry(array) for name, array in arrays.items()}


def differing(result):
    return [row["name"] for row in result["differing"]]


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(0, 20, shape).astype(dtype)


def save(work, name, **arrays):
    """Writes an npz archive under any name."""
    path = work.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        np.savez(file, **arrays)
    return path
