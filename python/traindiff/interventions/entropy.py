"""Makes the seeds that generators take from the system repeat, and UUIDs too.

`secrets`, TLS and temporary names keep real entropy, and so does anything long enough for a key.
"""

from __future__ import annotations

import hashlib

from traindiff.core import actors, settings, sites
from traindiff.core.request_types import Entropy
from traindiff.interventions import varying
from traindiff.observe.chance import entropy

_uses: dict[tuple[object, ...], int] = {}


def _repeatable_bits(count: int, source: str) -> int | None:
    """By line and use, so that one line's values do not depend on another's."""
    if sites.is_importing_library():
        return None
    # A worker may run nothing of the user's, as an environment's does.
    line = sites.user_line()
    place: tuple[object, ...] = (line and sites.number_of(line), settings.rank_from_environment())
    if source == "uuid.uuid4":  # No two may be equal.
        place += (actors.current().name,)
    elif varying.is_worker():
        place += ("worker",)
    if place[-1] != "worker":
        _uses[place] = _uses.get(place, 0) + 1
    key = (place, _uses.get(place, 0), varying.varies_here(Entropy, source))
    size = (count + 7) // 8
    return int.from_bytes(hashlib.shake_128(repr(key).encode()).digest(size), "big") >> (-count % 8)


def install(_: Entropy) -> None:
    entropy.pinned = _repeatable_bits
    entropy.install()
