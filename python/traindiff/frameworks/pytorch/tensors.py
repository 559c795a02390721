"""Gets at the bytes of PyTorch tensors, whatever their layout, device or class."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from traindiff.core import gpu, notes, recorder
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import cuda, private

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_STRIDED = torch.strided
_USUAL_DTYPES = {torch.float32, torch.bfloat16, torch.float16, torch.float64, torch.int64}
_LARGEST_OFFSET = 1 << 40  # A tensor whose memory was freed has only its offset for an address.
_LARGEST_DENSIFIED = 1 << 24
_SMALLEST_TRUSTED = 1 << 18  # elements; smaller tensors are simply read again


class unobserved:
    """Hides the agent's own ops from autograd, dispatch modes and torch.func's transforms.

    It is entered several times a step, so it does without the slow `contextmanager` and `no_grad`.
    """

    def __enter__(self) -> None:
        self._had_grad = torch.is_grad_enabled()
        private.set_grad_enabled(False)
        self._dispatch = private.without_dispatch()
        self._dispatch.__enter__()
        self._transforms = private.without_transforms()
        self._transforms.__enter__()

    def __exit__(self, *_: object) -> None:
        self._transforms.__exit__(None, None, None)
        self._dispatch.__exit__(None, None, None)
        private.set_grad_enabled(self._had_grad)


@functools.cache
def _is_recordable(dtype: Any) -> bool:
    return recorder.knows_dtype(str(dtype).rpartition(".")[2])


def _is_plain(tensor: Any) -> bool:
    return (
        type(tensor) in PLAIN_TYPES
        and tensor.layout is _STRIDED
        and _is_recordable(tensor.dtype)
        and not (tensor.is_nested or tensor.is_conj() or tensor.is_neg())
        and _has_memory(tensor)
    )


def _is_ready(tensor: Any) -> bool:
    return _is_plain(tensor) and bool(tensor.is_cpu and tensor.is_contiguous())


def _stays_on_device(tensor: Any) -> bool:
    is_cuda: bool = type(tensor) in PLAIN_TYPES and tensor.is_cuda
    return is_cuda and _is_plain(tensor) and cuda.is_readable(tensor)


def _has_memory(tensor: Any) -> bool:
    """Sharded training frees the storage of tensors that keep their shape."""
    return bool(
        tensor.numel() == 0 or (tensor.untyped_storage().nbytes() > 0 and tensor.data_ptr())
    )


def _wrapped_tensors(wrapper: Any) -> dict[str, Any]:
    """A subclass with no memory of its own keeps its value in its attributes."""
    slots = [name for kind in type(wrapper).__mro__ for name in vars(kind).get("__slots__", ())]
    attributes = {**{name: getattr(wrapper, name, None) for name in slots}, **vars(wrapper)}
    return {name: part for name, part in within(attributes) if part is not wrapper}


def _parts(tensor: Any) -> dict[str, Any]:
    """The tensors that make up one that is not a plain strided array, by name suffix."""
    if hasattr(tensor, "_local_tensor"):
        return {"": tensor._local_tensor}
    if hasattr(tensor, "__tensor_flatten__"):
        return {f".{name}": getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]}
    if type(tensor) not in PLAIN_TYPES:
        with private.without_subclasses():
            if tensor.layout is _STRIDED and tensor.numel() > 0 and not tensor.data_ptr():
                return _wrapped_tensors(tensor)
            return {"": tensor.as_subclass(torch.Tensor)}
    if tensor.is_nested:
        return {f".{index}": part for index, part in enumerate(tensor.unbind())}
    if tensor.is_quantized:
        return {"": tensor.dequantize()}
    if tensor.is_mkldnn:
        return {"": tensor.to_dense()}
    if tensor.layout is not torch.strided:
        # On the host, where repeated indices are summed in a fixed order.
        sparse = tensor.cpu().to_sparse_coo().coalesce()
        if sparse.numel() <= _LARGEST_DENSIFIED:
            return {"": sparse.to_dense()}
        return {"": sparse.values(), ".indices": sparse.indices()}
    return {}


def on_host(name: str, tensor: Any) -> Iterator[tuple[str, Any]]:
    """Row-major CPU tensors that together hold the value of `tensor`."""
    return _readable(name, tensor, may_stay=False)


def _readable(name: str, tensor: Any, may_stay: bool = True) -> Iterator[tuple[str, Any]]:
    """As `on_host`, but for the CUDA tensors that the recorder can read where they are."""
    if _is_ready(tensor) or (may_stay and _stays_on_device(tensor)):
        yield name, tensor
    elif torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        return
    elif parts := _parts(tensor):
        for suffix, part in parts.items():
            yield from _readable(name + suffix, part, may_stay)
    elif type(tensor) not in PLAIN_TYPES:
        notes.skipped(f"{name}, a {type(tensor).__name__} that holds no tensor to read")
    elif not _has_memory(tensor):
        notes.skipped(f"{name}, whose memory was freed when it was to be read")
    else:
        host = tensor.detach().resolve_conj().resolve_neg().cpu().contiguous()
        yield name, host if _is_recordable(host.dtype) else host.reshape(-1).view(torch.uint8)


def fingerprints(tensors: list[Any]) -> list[int]:
    """Those on a GPU are hashed together."""
    halves: list[list[int | None]] = []
    on_device = []
    for tensor in tensors:
        halves.append([])
        for _, part in _readable("a tensor", tensor):
            if _stays_on_device(part):
                halves[-1].append(None)
                on_device.append(part)
            else:
                size = part.numel() * part.element_size()
                halves[-1].append(recorder.digest(part.data_ptr(), size))
    found = iter(gpu.digests([cuda.describe(part) for part in on_device]))
    return [hash(tuple(next(found) if half is None else half for half in own)) for own in halves]


def fingerprint(tensor: Any) -> int:
    return fingerprints([tensor])[0]


def add(snapshot: Snapshot, name: str, kind: int, tensor: Any, bystander: bool = False) -> None:
    # This runs for every tensor at every step, so the usual case asks PyTorch as little as it can.
    if type(tensor) in PLAIN_TYPES and tensor.is_cpu and tensor.layout is _STRIDED:
        dtype = tensor.dtype
        if (
            dtype in _USUAL_DTYPES
            and tensor.is_contiguous()
            and not (tensor.is_neg() or tensor.is_nested)
        ):
            address = tensor.data_ptr()
            if address > _LARGEST_OFFSET:
                key = (name, kind, dtype, tensor.shape, bystander)
                tensor_id = recorder.ids.get(key) or recorder.declare(*key)
                return snapshot.add(tensor_id, address, tensor)
    if _stays_on_device(tensor):
        tensor_id = recorder.declare(name, kind, tensor.dtype, tensor.shape, bystander)
        return snapshot.add_on_device(tensor_id, cuda.describe(tensor), tensor)
    snapshot.is_in_place = False
    for part_name, part in _readable(name, tensor):
        tensor_id = recorder.declare(part_name, kind, part.dtype, part.shape, bystander)
        if _stays_on_device(part):
            snapshot.add_on_device(tensor_id, cuda.describe(part), part)
        else:
            copied_bytes = 0 if part is tensor else part.numel() * part.element_size()
            snapshot.add(tensor_id, part.data_ptr(), part, copied_bytes)


class UnchangedTensors:
    """Spares reading a large frozen tensor at every step, by trusting PyTorch's version counter.

    An edit through `.data` escapes the counter, so the final state is always read in full.
    """

    def __init__(self) -> None:
        self._versions: dict[int, tuple[int, int, int]] = {}

    def add(self, snapshot: Snapshot, name: str, kind: int, tensor: Any, bystander: bool) -> None:
        if (
            type(tensor) in PLAIN_TYPES
            and tensor.numel() >= _SMALLEST_TRUSTED
            and not tensor.requires_grad
            and tensor.layout is torch.strided
            and _is_recordable(tensor.dtype)
            and not (tensor.is_meta or tensor.is_nested or tensor.is_inference())
            and _has_memory(tensor)
        ):
            tensor_id = recorder.declare(name, kind, tensor.dtype, tensor.shape, bystander)
            snapshot.is_in_place = False  # What to add is decided anew at each step.
            version = (id(tensor), tensor.data_ptr(), tensor._version)
            if self._versions.get(tensor_id) == version:
                return snapshot.add(tensor_id, 0, None)
            self._versions[tensor_id] = version
        add(snapshot, name, kind, tensor, bystander)


def _extents(snapshot: Snapshot) -> list[int]:
    owners = snapshot.owners
    return [t.data_ptr() for t in owners] + [t.numel() for t in owners] + cuda.current_streams()


class SteadyTensors:
    """Spares describing the same tensors at every step, while they stay at their addresses."""

    def __init__(self) -> None:
        self._depends_on: list[Any] = []
        self._described: Snapshot | None = None
        self._extents: list[int] = []

    def add(
        self, snapshot: Snapshot, depends_on: list[Any], describe: Callable[[Snapshot], None]
    ) -> None:
        """`describe` is called again unless `depends_on` holds the very same objects."""
        part = self._described
        if (
            part is None
            or list(map(id, depends_on)) != list(map(id, self._depends_on))
            or _extents(part) != self._extents
        ):
            part = Snapshot(snapshot.phase)
            describe(part)
            self._described, self._depends_on = (
                (part, depends_on) if part.is_in_place else (None, [])
            )
            self._extents = _extents(part) if part.is_in_place else []
        snapshot.extend(part)


def within(value: Any, name: str = "", depth: int = 4) -> list[tuple[str, Any]]:
    """The tensors in nested lists and dicts, with dotted names."""
    if hasattr(type(value), "items"):
        members = value.items()
    elif isinstance(value, (list, tuple)):
        members = enumerate(value)
    else:
        return [(name, value)] if isinstance(value, torch.Tensor) else []
    found = []
    for index, (key, item) in enumerate(members if depth > 0 else ()):
        item_name = f"{name}.{key if isinstance(key, (str, int)) else index}"
        if type(item) in PLAIN_TYPES:
            found.append((item_name, item))
        else:
            found += within(item, item_name, depth - 1)
    return found
