"""Gives the script process and thread ids that repeat, and that all workers of a rank share."""

from __future__ import annotations

import threading

from traindiff.core import settings
from traindiff.core.request_types import Pid
from traindiff.interventions import varying
from traindiff.observe.chance import ids

# Above Linux's largest pid, so that a stray signal reaches no process.
_FIRST_ID = 1 << 23


def _pinned(what: str) -> int:
    own = 4 * settings.rank_from_environment() + ("process", "parent", "thread").index(what)
    return _FIRST_ID + own + (1237 if varying.varies_here(Pid) else 0)


def install(_: Pid) -> None:
    ids.pinned = _pinned
    ids.install()
    ids.translate_ids()
    for name in ("get_ident", "get_native_id"):
        ids.watch(threading, name, "thread")
