"""`python marked_pairs.py watched|plain FRAMEWORK NAME...` runs trainings without the launcher.

The framework is imported once, and each training gets a forked process. A watched one is marked
with its fault and without, and their report goes to NAME.json. What each prints goes to NAME.MODE.
"""

import contextlib
import importlib
import json
import multiprocessing
import sys
from pathlib import Path


def train(name, faulty):
    trainings.FAULTY = faulty
    if framework == "torch":
        trainings.torch.manual_seed(0)
    getattr(trainings, name)()


def run(name):
    with open(f"{name}.{mode}", "w") as output, contextlib.redirect_stdout(output):
        if mode == "plain":
            return train(name, faulty=False)
        for label in ("sound", "faulty"):
            with marks.mark(label):
                train(name, faulty=label == "faulty")
    Path(f"{name}.json").write_text(json.dumps(marks.compare("sound", "faulty").report))


if __name__ == "__main__":
    mode, framework, *names = sys.argv[1:]
    if mode == "watched":
        from traindiff import marks
    trainings = importlib.import_module(f"{framework}_trainings")
    if framework == "torch":
        importlib.import_module("torch._dynamo")  # as the first optimizer would
    for name in names:
        child = multiprocessing.get_context("fork").Process(target=run, args=[name])
        child.start()
        child.join()
