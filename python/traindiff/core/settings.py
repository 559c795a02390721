"""What the launcher asks for. It is read at start, before the script can edit its environment."""

from __future__ import annotations

import os
import time


def rank_variable() -> str:
    """The one that gives this process its rank, if any does."""
    for name in ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "LOCAL_RANK"):
        if os.environ.get(name, "").isdecimal():
            return name
    return ""


def rank_from_environment() -> int:
    return int(os.environ[name]) if (name := rank_variable()) else 0


# Kept from before any experiment replaces them.
real_time_ns, real_monotonic, real_sleep = time.time_ns, time.monotonic, time.sleep
real_pid, real_urandom, real_listdir = os.getpid, os.urandom, os.listdir

START_FOLDER = os.getcwd()
AGENT_FOLDER = os.path.abspath(os.path.join(__file__, "../../.."))
STARTED_NS = time.time_ns()
RECORDING = os.environ.get("TRAINDIFF_RECORDING", "")
IS_TAPED = bool(RECORDING)  # as a marked training, which sets RECORDING later, is not
SCRATCH = os.path.join(RECORDING, "live")  # The launcher removes it after the run.
STARTED_LATE = False  # by the script itself, which may have made its models already
# A child whose PYTHONPATH was replaced is watched, and left to draw as it does without traindiff.
_HAS_SEED = os.environ.get("TRAINDIFF_SEED") and "TRAINDIFF_UNSEEDED" not in os.environ
SEED = int(os.environ["TRAINDIFF_SEED"]) if _HAS_SEED else None
SWITCHES = dict(w.partition("=")[::2] for w in os.environ.get("TRAINDIFF_SWITCHES", "").split())
# What the profile has set, where neither the user nor an experiment has asked for it.
DEFAULTS = dict(
    each.partition("=")[::2] for each in os.environ.get("TRAINDIFF_DEFAULTS", "").split("|") if each
)
XLA_FLAGS = os.environ.get("TRAINDIFF_XLA_FLAGS", "").split()
REQUESTS = os.environ.get("TRAINDIFF_INTERVENTIONS", "")
