"""Turn impression records into embedding rows."""

import zlib

import numpy as np

NUM_BUCKETS = 257
VOCAB = {
    "country": ["br", "de", "in", "jp", "us"],
    "device": ["desktop", "phone", "tablet"],
    "slot": ["banner", "feed", "sidebar", "video"],
}
CROSSES = [("country", "device"), ("device", "slot")]
TOKENS = [(field, value) for field, values in VOCAB.items() for value in values]
INDEX = {token: i for i, token in enumerate(TOKENS)}
NUM_ROWS = len(INDEX) + NUM_BUCKETS


def cross_row(record, fields):
    token = "_x_".join(record[field] for field in fields)
    return len(INDEX) + zlib.crc32(token.encode()) % NUM_BUCKETS


def encode(records):
    rows = []
    for record in records:
        plain = [INDEX[field, record[field]] for field in VOCAB]
        rows.append(plain + [cross_row(record, fields) for fields in CROSSES])
    return np.asarray(rows, dtype=np.int32)
