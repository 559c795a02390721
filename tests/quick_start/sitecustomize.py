"""Spares each launch the garbage collector's passes over a framework: a third of a short run."""

import atexit
import gc

gc.set_threshold(500_000)
atexit.register(gc.freeze)
