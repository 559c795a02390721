"""Sets PyTorch's switches as the profile asks, and reads back what is in effect."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch

from traindiff.core import notes, patching, problems, settings, sites
from traindiff.frameworks.pytorch import cuda


class Switch(NamedTuple):
    write: Callable[[str], None]
    read: Callable[[], str]


def _word(on: bool) -> str:
    return "on" if on else "off"


def _attribute(owner: Callable[[], object], name: str) -> Switch:
    return Switch(
        lambda value: setattr(owner(), name, value == "on"), lambda: _word(getattr(owner(), name))
    )


def _write_deterministic(value: str) -> None:
    torch.use_deterministic_algorithms(value != "off", warn_only=value == "warn")


def _read_deterministic() -> str:
    if not torch.are_deterministic_algorithms_enabled():
        return "off"
    return "warn" if torch.is_deterministic_algorithms_warn_only_enabled() else "on"


def _write_tf32(value: str) -> None:
    # The older interface: once the newer is used, the script's calls of the older ones can throw.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = value == "on"


def _read_tf32() -> str:
    try:
        allowed = {torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32}
    except RuntimeError:
        newer = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)
        allowed = {backend.fp32_precision == "tf32" for backend in newer}
    return _word(allowed.pop()) if len(allowed) == 1 else "partly on"


def _fused_attention_kernels() -> list[str]:
    kernels = ("flash", "mem_efficient", "cudnn")
    return [name for name in kernels if hasattr(torch.backends.cuda, f"enable_{name}_sdp")]


def _write_math_attention(value: str) -> None:
    for name in _fused_attention_kernels():
        getattr(torch.backends.cuda, f"enable_{name}_sdp")(value == "off")


def _read_math_attention() -> str:
    fused = (
        getattr(torch.backends.cuda, f"{name}_sdp_enabled") for name in _fused_attention_kernels()
    )
    return _word(not any(enabled() for enabled in fused))


_SWITCHES = {
    "torch.deterministic": Switch(_write_deterministic, _read_deterministic),
    "torch.fill_uninitialized": _attribute(
        lambda: torch.utils.deterministic, "fill_uninitialized_memory"
    ),
    "torch.cudnn_benchmark": _attribute(lambda: torch.backends.cudnn, "benchmark"),
    "torch.cudnn_deterministic": _attribute(lambda: torch.backends.cudnn, "deterministic"),
    "torch.mkldnn_deterministic": _attribute(lambda: torch.backends.mkldnn, "deterministic"),
    "torch.tf32": Switch(_write_tf32, _read_tf32),
    "torch.math_attention": Switch(_write_math_attention, _read_math_attention),
}


def apply(wanted: dict[str, str] = settings.SWITCHES) -> None:
    for name, value in wanted.items():
        try:
            if name in _SWITCHES:
                _SWITCHES[name].write(value)
        except (AttributeError, TypeError, RuntimeError) as error:
            problems.warn(f"this PyTorch has no switch {name}: {error}")


def watch_script() -> None:
    patching.before(torch, "use_deterministic_algorithms", _note_request)


def _note_request(mode: bool, **_: object) -> None:
    if mode and not sites.module_of(sites.caller()).startswith("torch."):
        notes.asks_deterministic()


def note_in_effect() -> None:
    in_effect = {"torch.threads": str(torch.get_num_threads())}
    for name, switch in _SWITCHES.items():
        try:
            in_effect[name] = switch.read()
        except (AttributeError, RuntimeError):
            continue
    notes.switches(in_effect)
    if torch.cuda.is_initialized():
        cuda.note_device()
