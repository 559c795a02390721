"""What `traindiff compare` needs beyond a recording: values, layers, and a start of its choice."""

from __future__ import annotations

import ctypes

from traindiff.core import recorder, requests
from traindiff.core.request_types import Inspect

WANTED = requests.has(Inspect)
MOST_CALLS = 4  # of one layer
MOST_ACTIVATION_BYTES = 2 << 30
LARGEST_BATCH_BYTES = 256 << 20

has_started = False  # the parameters have taken the launcher's values, if it has any


def has_start_value(name: str) -> bool:
    return bool(recorder.library().traindiff_agent_has_start_value(name.encode(errors="replace")))


def read_start_value(name: str, address: int, size: int) -> bool:
    """Fills row-major memory with the value that the launcher wants a tensor to start from."""
    read = recorder.library().traindiff_start_value
    return bool(
        read(name.encode(errors="replace"), ctypes.c_void_p(address), ctypes.c_size_t(size))
    )


def is_jittered(name: str) -> bool:
    """Whether the launcher wants a tensor, whose value it does not have, to start a little off."""
    return jitter(name, 0, 0)


def jitter(name: str, address: int, size: int) -> bool:
    """Moves a row-major value, unless that has been done."""
    move = recorder.library().traindiff_agent_jitter
    return bool(move(name.encode(errors="replace"), address or None, size))


def mark_frozen(tensor_id: int) -> None:
    """Its values are then stored only if the other side has no tensor with the same bits."""
    recorder.library().traindiff_agent_mark_frozen(tensor_id)


def input_name(layer: str) -> str:
    return f"{layer} (input)"


class CallNames:
    """Names the calls of layers: "fc", then "fc#2", and none once there are many."""

    def __init__(self) -> None:
        self._calls: dict[str, int] = {}

    def next(self, layer: str) -> str | None:
        count = self._calls[layer] = self._calls.get(layer, 0) + 1
        if count > MOST_CALLS:
            return None
        return layer if count == 1 else f"{layer}#{count}"
