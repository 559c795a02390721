"""PyTorch's part in the launcher's requests."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from traindiff.core import imports, patching, problems, request_types, requests
from traindiff.frameworks.pytorch import carrying, ops, private
from traindiff.frameworks.pytorch.watching import Watching
from traindiff.interventions import fill, identity, resume, shake, varying

_ALLOCATING = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")


def _fill(tensor: Any) -> None:
    if type(tensor) is torch.Tensor and tensor.layout is torch.strided and not tensor.is_meta:
        tensor.untyped_storage().fill_(fill.byte_here("torch"))


class _Filling(Watching):
    """Sees every allocation with its line, torch.Tensor(2, 3) too, but slows every op."""

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        result = op(*args, **kwargs)
        if op.overloadpacket.__name__ in _ALLOCATING:
            _fill(result)
        return result


class _FillingDevices(TorchFunctionMode):  # type: ignore[misc]
    """The functions stay themselves, since `torch.device` and the compilers know them so."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if private.is_compiling():
            return result
        if getattr(function, "__name__", "") in _ALLOCATING and not result.is_cpu:
            _fill(result)
        return result


def _fill_new_tensors(_: request_types.Fill) -> None:
    if varying.is_followed(request_types.Fill):
        _Filling().start()
    elif any(map(os.path.exists, ("/dev/nvidiactl", "/dev/kfd"))):
        _FillingDevices().__enter__()


def _load_in_order(_: request_types.Ordered) -> None:
    def making(original: Any, /, *args: Any, **kwargs: Any) -> None:
        original(*args, **{name: value for name, value in kwargs.items() if name != "in_order"})

    patching.around(torch.utils.data.DataLoader, "__init__", making)


def _shake_after_compiler(_: request_types.Shake) -> None:
    imports.when_imported("torch._dynamo", shake.shake)


def _hold(request: request_types.Hold) -> None:
    def without_autotuning(*_: Any) -> None:
        torch.backends.cudnn.benchmark = False

    if request.setting == "autotuning":  # It is a property, which cannot be wrapped.
        torch.nn.modules.module.register_module_forward_pre_hook(without_autotuning)
    else:
        setters = {"threads": "set_num_threads", "deterministic": "use_deterministic_algorithms"}
        patching.around(torch, setters[request.setting], lambda *_, **__: None)


def _steady_hashes(_: request_types.Identity) -> None:
    for kind in (torch.Tensor, torch.nn.Module):
        patching.replace(kind, "__hash__", identity.steady_hash)


def _watch_generators(_: request_types.Resume) -> None:
    def own_generator(name: str, value: Any) -> tuple[str, Any]:
        if type(value).__module__.startswith("torch.utils.data"):
            name, value = f"{name}.generator", getattr(value, "generator", None)
        return name, None if value is torch.default_generator else value

    resume.finders.append(own_generator)
    resume.state_readers[torch.Generator] = torch.Generator.get_state
    for module in ("torch", "torch.random"):
        resume.watch_restoring("torch", module, "set_rng_state")


_BY_REQUEST: dict[type[Any], Callable[[Any], None]] = {
    request_types.Fill: _fill_new_tensors,
    request_types.Ordered: _load_in_order,
    request_types.Shake: _shake_after_compiler,
    request_types.Hold: _hold,
    request_types.Ops: ops.install,
    request_types.Identity: _steady_hashes,
    request_types.Carry: carrying.install,
    request_types.Resume: _watch_generators,
    request_types.Statements: carrying.read_tensors,
}


def install() -> None:
    for request_type, apply in _BY_REQUEST.items():
        for request in requests.every(request_type):
            try:
                apply(request)
            except AttributeError as error:
                problems.warn(f"this PyTorch does not support the experiment {request}: {error}")
