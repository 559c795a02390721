"""The agent's part where the preloaded library answers native code."""

from __future__ import annotations

import builtins
from typing import Any

from traindiff.core import patching, requests
from traindiff.core.request_types import Native

_DEVICES = (("/dev/urandom", "rb"), ("/dev/random", "rb"))


def _opening(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Unbuffered, a read of a seed is as short as a seed, and so is told from that of a key."""
    if all(type(each) is str for each in args) and args in _DEVICES:
        kwargs.setdefault("buffering", 0)
    return original(*args, **kwargs)


def install(_: Native) -> None:
    if any(request.source == "entropy" for request in requests.every(Native)):
        patching.around(builtins, "open", _opening)
