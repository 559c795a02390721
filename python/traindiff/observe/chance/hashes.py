"""The salt of the hashes of strings. Python takes it before the agent starts, so it is the
preloaded library that gives it back, to the process with the same command and rank.
"""

from __future__ import annotations

import ctypes
import os
from binascii import crc32

from traindiff.core import settings, tape

_SALT_BYTES = 24


def note_salt() -> None:
    if os.environ.get("PYTHONHASHSEED", "") not in ("", "random"):
        return
    try:
        salt = bytes((ctypes.c_char * _SALT_BYTES).in_dll(ctypes.pythonapi, "_Py_HashSecret"))
        with open("/proc/self/cmdline", "rb") as command:
            checksum = crc32(command.read()) % 256  # too short to test a guess at a password with
    except (ValueError, OSError):  # A replay then names the hash seed among the likely causes.
        return
    variable = settings.rank_variable()
    rank = f"{variable}={os.environ.get(variable, '')}"
    tape.stream("hashes", "").note(f"{settings.STARTED_NS} {checksum} {rank} {salt.hex()}")
