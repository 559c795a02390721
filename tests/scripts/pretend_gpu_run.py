"""Records one step with the loss, gradient and notes in run.json, as if a GPU had run it."""

import json
import os
from array import array

from traindiff.core import recorder, training
from traindiff.core.snapshot import Snapshot


def add(snapshot, name, kind, value):
    values = array("f", [value])
    tensor = recorder.declare(name, kind, "float32", (1,), False)
    snapshot.add(tensor, values.buffer_info()[0], values)


class Pretence(training.Trainer):
    def add_final_state(self, snapshot):
        add(snapshot, "w", recorder.PARAMETER, run["gradient"])


with open("run.json") as file:
    run = {"start": 1.0, "loss": 1.0, "gradient": 1.0, **json.load(file)}
for type, fields in run["notes"].items():
    recorder.note(type, fields)
training.join(Pretence(), int(os.environ.get("RANK", 0)))
first = Snapshot(recorder.INITIAL)
add(first, "w", recorder.PARAMETER, run["start"])
training.commit(first)
step = Snapshot(recorder.UPDATE)
add(step, "loss", recorder.LOSS, run["loss"])
add(step, "w", recorder.GRADIENT, run["gradient"])
training.commit(step)
