"""Describes PyTorch's CUDA tensors to the recorder, and notes what bears on a GPU's results."""

from __future__ import annotations

from typing import Any

import torch

from traindiff.core import gpu, notes, sites

_readable_devices: dict[int, bool] = {}


def is_on_device(tensor: Any) -> bool:
    """bitsandbytes' paged state is managed memory that poses as the host's."""
    return bool(tensor.is_cuda or getattr(tensor, "is_paged", False))


def _device_of(tensor: Any) -> int:
    return int(tensor.get_device() if tensor.is_cuda else tensor.page_deviceid)


def is_lost_in_fork() -> bool:
    """In such a child, as a loader's worker is, every call of CUDA fails."""
    return bool(torch.cuda._is_in_bad_fork())


def is_capturing() -> bool:
    """Whether ops go into a CUDA graph and are not run. A read would spoil the capture."""
    is_usable = torch.cuda._initialized and not is_lost_in_fork()
    return bool(is_usable and torch.cuda.is_current_stream_capturing())


def is_readable(tensor: Any) -> bool:
    """For a plain strided tensor on a device that has memory."""
    if not tensor.data_ptr():
        return False
    device = _device_of(tensor)
    if device not in _readable_devices:
        _readable_devices[device] = gpu.is_readable(tensor.data_ptr())
        if not _readable_devices[device]:
            gpu.warn_of_copies("NVIDIA's driver does not know their memory")
    return _readable_devices[device]


def _current_stream(device: int) -> int:
    return int(torch._C._cuda_getCurrentRawStream(device)) or gpu.LEGACY_STREAM


def current_streams() -> list[int]:
    return [_current_stream(device) for device, readable in _readable_devices.items() if readable]


def describe(tensor: Any) -> gpu.Description:
    stream = _current_stream(_device_of(tensor))
    shape = tensor.shape
    return (tensor.data_ptr(), stream, tensor.element_size(), len(shape), *shape, *tensor.stride())


def note_device() -> None:
    notes.device(name="rocm" if getattr(torch.version, "hip", None) else "cuda")
    # After a failed allocation of a workspace, PyTorch silently takes cuDNN's next algorithm.
    failures = 0
    for device in _readable_devices:
        try:
            failures += torch.cuda.memory_stats(device).get("num_ooms", 0)
        except RuntimeError:
            pass  # A pluggable allocator keeps no statistics.
    if failures:
        notes.gpu_memory(failed_allocations=failures)


def note_backward_ops(roots: list[Any]) -> None:
    """The kinds of node in a parallel backward pass. The launcher knows which can vary."""
    is_on_gpu = any(root.is_cuda for root in roots)
    if not is_on_gpu and torch.get_num_threads() == 1:
        return
    seen = set()
    waiting = [root.grad_fn for root in roots]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    names = sorted({type(node).__name__ for node in seen})
    if is_on_gpu:
        notes.gpu_ops(nodes=names, at=sites.user_line())
    else:
        notes.cpu_ops(nodes=names)
