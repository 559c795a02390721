"""Spares each launch the garbage collector's passes over a framework: a third of a short run."""

import atexit
import gc
import sys

gc.set_threshold(500_000)
# Triton would print what is frozen as leaked, in another order each time.
atexit.register(lambda: "triton" in sys.modules or gc.freeze())
