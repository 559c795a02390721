"""`python marked_pairs.py FRAMEWORK NAME...` runs trainings in one process, without the launcher.

Each is marked with its fault and without, and their report goes to NAME.json.
"""

import gc
import importlib
import json
import sys
from pathlib import Path

from traindiff import marks


def compare(trainings, name):
    for label in ("sound", "faulty"):
        trainings.FAULTY = label == "faulty"
        with marks.mark(label):
            if hasattr(trainings, "torch"):
                trainings.torch.manual_seed(0)
            getattr(trainings, name)()
    Path(f"{name}.json").write_text(json.dumps(marks.compare("sound", "faulty").report))


if __name__ == "__main__":
    for each in sys.argv[2:]:
        compare(importlib.import_module(f"{sys.argv[1]}_trainings"), each)
        gc.collect()
        gc.freeze()  # Later marks need not search the framework's own objects for a model.
