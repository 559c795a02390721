"""`sized_training.py [TENSOR=VALUE ...]`: three steps of tensors that take 12 MiB each.

`first` and `second` are trained, and `frozen` is not. The middle of each named one starts at VALUE.
"""

import os
import sys
from array import array

from traindiff.core import recorder, training
from traindiff.core.snapshot import Snapshot

LENGTH = 3 << 20
tensors = {name: array("f", [i]) * LENGTH for i, name in enumerate(("first", "second", "frozen"))}
for name, _, value in (word.partition("=") for word in sys.argv[1:]):
    tensors[name][LENGTH // 2] = float(value)


def filled(snapshot):
    for name, values in tensors.items():
        tensor = recorder.declare(name, recorder.PARAMETER, "float32", (LENGTH,), False)
        snapshot.add(tensor, values.buffer_info()[0], values)
    return snapshot


class Trainer(training.Trainer):
    def add_final_state(self, snapshot):
        filled(snapshot)


training.join(Trainer(), int(os.environ.get("RANK", 0)))
training.commit(filled(Snapshot(recorder.INITIAL)))
for _ in range(3):
    tensors["first"][0] += 1
    tensors["second"][0] += 1
    training.commit(filled(Snapshot(recorder.UPDATE)))
