"""What `traindiff compare` needs beyond a recording: values, layers, and a start of its choice."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Mapping, Sequence

from traindiff.core import notes, recorder, requests, settings, training
from traindiff.core.request_types import Align, Inspect

_REQUEST = requests.last(Inspect)
WANTED = _REQUEST is not None
ALIGNING = requests.has(Align)
MOST_CALLS = 16  # of one layer, in one micro-batch
MOST_ACTIVATION_BYTES = 2 << 30
LARGEST_BATCH_BYTES = 256 << 20
_MOST_BYTES_TO_GO_ON = 32 << 20  # of a step's layer values; with more, no later step is traced
_WORD = re.compile(r"[A-Za-z_]{1,24}")
_SECRET_NAME = re.compile("key|token|secret|pass|auth|credential", re.IGNORECASE)

has_started = False  # the parameters have taken the launcher's values, if it has any
framework_rank: Callable[[], int | None] | None = None
_last_traced = 0 if _REQUEST is None else _REQUEST.last


def rank() -> int:
    known = None if framework_rank is None else framework_rank()
    return settings.rank_from_environment() if known is None else known


def step() -> int:
    """The one that is being taken."""
    return training.state.steps + 1


def is_traced() -> bool:
    """Whether the layers and ops of this step are recorded."""
    return _REQUEST is not None and _REQUEST.first <= step() <= _last_traced


def may_trace() -> bool:
    """Whether this step or a later one is."""
    return step() <= _last_traced


def is_past_tracing() -> bool:
    """At the end of a step."""
    return step() >= _last_traced


def end_traced_step(layer_bytes: int) -> None:
    global _last_traced
    if layer_bytes > _MOST_BYTES_TO_GO_ON:
        _last_traced = step()


def _plain_text(name: str, value: object) -> str | None:
    if value is None or isinstance(value, (bool, int)):
        return str(value)
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, str):
        return value if _WORD.fullmatch(value) and not _SECRET_NAME.search(name) else None
    if type(value) in (tuple, list) and len(value) <= 8:  # type: ignore[arg-type]
        parts = [_plain_text(name, each) for each in value]  # type: ignore[attr-defined]
        return None if None in parts else "(" + ", ".join(map(str, parts)) + ")"
    return str(value).rpartition(".")[2] if type(value).__name__ == "dtype" else None


def plain_settings(values: Mapping[str, object]) -> list[str]:
    """As "eps=1e-05". Of texts only single words are kept, since others could be secrets."""
    texts = (
        (k, _plain_text(k, v)) for k, v in values.items() if isinstance(k, str) and k[:1] != "_"
    )
    return [f"{name}={text}" for name, text in texts if text is not None]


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


def note_shard(
    name: str, kind: int, whole: Sequence[int], origin: Sequence[int] | int, partial: bool = False
) -> None:
    """`origin` is a number for a flat share."""
    notes.shard(
        name=name,
        kind=kind,
        rank=rank(),
        whole=list(map(str, whole)),
        origin=[str(origin)] if isinstance(origin, int) else list(map(str, origin)),
        flat=isinstance(origin, int),
        partial=partial,
    )


def start_name(name: str) -> str:
    """The name of this rank's own start value, if there is one for each rank."""
    own = f"{name}\n{rank()}"
    return own if has_start_value(own) else name


def input_name(layer: str) -> str:
    return f"{layer} (input)"


def gradient_name(value: str) -> str:
    return f"{value} (gradient)"


def own_name(value: str) -> str:
    """Of what the script computed, where the launcher has put in another value."""
    return f"{value} (own)"
