"""Gets at the bytes of PyTorch tensors, whatever their layout, device or class."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from traindiff.core import gpu, inspection, notes, recorder
from traindiff.core.snapshot import Due, Snapshot
from traindiff.frameworks.pytorch import cuda, private

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_STRIDED = torch.strided
_USUAL_DTYPES = {torch.float32, torch.bfloat16, torch.float16, torch.float64, torch.int64}
LARGEST_OFFSET = 1 << 40  # A tensor whose memory was freed has only its offset for an address.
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
        self._transforms = private.without_transforms() if private.is_transforming() else None
        if self._transforms is not None:
            self._transforms.__enter__()

    def __exit__(self, *_: object) -> None:
        if self._transforms is not None:
            self._transforms.__exit__(None, None, None)
        self._dispatch.__exit__(None, None, None)
        private.set_grad_enabled(self._had_grad)


@functools.cache
def _is_recordable(dtype: Any) -> bool:
    return recorder.knows_dtype(str(dtype).rpartition(".")[2])


def is_plain(tensor: Any) -> bool:
    return (
        type(tensor) in PLAIN_TYPES
        and tensor.layout is _STRIDED
        and _is_recordable(tensor.dtype)
        and not (tensor.is_nested or tensor.is_conj() or tensor.is_neg())
        and _has_memory(tensor)
    )


def grad_fn(tensor: Any) -> Any:
    """PyTorch refuses to say for a view that was made under no_grad and then written to."""
    try:
        return tensor.grad_fn
    except RuntimeError:
        return None


def _is_ready(tensor: Any) -> bool:
    return is_plain(tensor) and bool(tensor.is_cpu and tensor.is_contiguous())


def _usual_address(tensor: Any) -> int:
    """0 unless it is ready. This runs at every step, so it asks PyTorch as little as it can."""
    is_usual = (
        type(tensor) in PLAIN_TYPES
        and tensor.is_cpu
        and tensor.layout is _STRIDED
        and tensor.dtype in _USUAL_DTYPES
        and not (tensor.is_nested or tensor.is_neg() or hasattr(tensor, "page_deviceid"))
        and tensor.is_contiguous()
    )
    return address if is_usual and (address := tensor.data_ptr()) > LARGEST_OFFSET else 0


def _stays_on_device(tensor: Any) -> bool:
    is_on_device = type(tensor) in PLAIN_TYPES and cuda.is_on_device(tensor)
    return is_on_device and is_plain(tensor) and cuda.is_readable(tensor)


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


def _scales(tensor: Any) -> dict[str, Any]:
    """What bitsandbytes needs, beside a weight's own bytes, to know its values."""
    found = {".SCB": getattr(tensor, "SCB", None)}
    name, state = "", getattr(tensor, "quant_state", None)
    while state is not None:
        found |= {
            f"{name}.{key}": getattr(state, key, None) for key in ("absmax", "code", "offset")
        }
        name, state = ".nested", getattr(state, "state2", None)
    return {key: value for key, value in found.items() if isinstance(value, torch.Tensor)}


def _parts(tensor: Any) -> dict[str, Any]:
    """The tensors that make up one that is not a plain strided array, by name suffix."""
    if hasattr(tensor, "_local_tensor"):
        return {"": tensor._local_tensor}
    if hasattr(tensor, "__tensor_flatten__"):
        inner = {f".{name}": getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]}
        return {name: part for name, part in inner.items() if isinstance(part, torch.Tensor)}
    if type(tensor) not in PLAIN_TYPES:
        with private.without_subclasses():
            if tensor.layout is _STRIDED and tensor.numel() > 0 and not tensor.data_ptr():
                return _wrapped_tensors(tensor)
            return {"": tensor.as_subclass(torch.Tensor), **_scales(tensor)}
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
    if (may_stay and _stays_on_device(tensor)) or _is_ready(tensor):
        yield name, tensor
    elif torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        return
    elif parts := _parts(tensor):
        for suffix, part in parts.items():
            yield from _readable(name + suffix, part, may_stay)
    elif type(tensor) not in PLAIN_TYPES:
        notes.skipped(f"{name}, a {type(tensor).__name__} that holds no tensor to read")
    elif not _has_memory(tensor):
        notes.skipped(f"{name}, whose memory was freed before it could be read")
    else:
        host = tensor.detach().resolve_conj().resolve_neg().cpu().contiguous()
        yield name, host if _is_recordable(host.dtype) else host.reshape(-1).view(torch.uint8)


class Fingerprints:
    """Of tensors as they are now. Those on a GPU are hashed together, without waiting."""

    def __init__(self, tensors: list[Any]) -> None:
        self._halves: list[list[int | None]] = []
        on_device = []
        for tensor in tensors:
            self._halves.append([])
            for _, part in _readable("a tensor", tensor):
                if _stays_on_device(part):
                    self._halves[-1].append(None)
                    on_device.append(part)
                else:
                    size = part.numel() * part.element_size()
                    self._halves[-1].append(recorder.digest(part.data_ptr(), size))
        self._due = gpu.DueDigests(list(map(cuda.describe, on_device))) if on_device else None
        self._found: Sequence[int] | None = ()

    def result(self) -> list[int] | None:
        """None if the digest kernel has failed meanwhile."""
        if self._due is not None:
            self._found, self._due = self._due.result(), None
        if self._found is None:
            return None
        found = iter(self._found)
        return [hash(tuple(next(found) if h is None else h for h in own)) for own in self._halves]


def fingerprints(tensors: list[Any]) -> list[int]:
    """If the kernel fails, the second attempt is made on the host."""
    return Fingerprints(tensors).result() or Fingerprints(tensors).result() or []


def fingerprint(tensor: Any) -> int:
    return fingerprints([tensor])[0]


def due_fingerprint(tensors: list[Any]) -> Due:
    """One for them all."""
    if all(addresses := list(map(_usual_address, tensors))):
        sizes = [tensor.numel() * tensor.element_size() for tensor in tensors]
        known = hash(tuple(hash((half,)) for half in map(recorder.digest, addresses, sizes)))
        return lambda: known
    with unobserved():
        begun = Fingerprints(tensors)
    return lambda: None if (each := begun.result()) is None else hash(tuple(each))


def _note_placement(name: str, kind: int, tensor: Any) -> None:
    """A DTensor knows where its shard lies, without asking the other ranks."""
    from torch.distributed.tensor._utils import compute_local_shape_and_global_offset

    _, origin = compute_local_shape_and_global_offset(
        tensor.shape, tensor.device_mesh, tensor.placements
    )
    is_partial = any(placement.is_partial() for placement in tensor.placements)
    inspection.note_shard(name, kind, tensor.shape, origin, partial=is_partial)


def add(snapshot: Snapshot, name: str, kind: int, tensor: Any, bystander: bool = False) -> None:
    if address := _usual_address(tensor):
        key = (name, kind, tensor.dtype, tensor.shape, bystander)
        return snapshot.add(recorder.ids.get(key) or recorder.declare(*key), address, tensor)
    if _stays_on_device(tensor):
        tensor_id = recorder.declare(name, kind, tensor.dtype, tensor.shape, bystander)
        return snapshot.add_on_device(tensor_id, cuda.describe(tensor), tensor)
    snapshot.is_in_place = False
    if inspection.WANTED and hasattr(tensor, "device_mesh"):
        _note_placement(name, kind, tensor)
    for part_name, part in _readable(name, tensor):
        tensor_id = recorder.declare(part_name, kind, part.dtype, part.shape, bystander)
        if _stays_on_device(part):
            snapshot.add_on_device(tensor_id, cuda.describe(part), part)
        else:
            copied_bytes = 0 if part is tensor else part.numel() * part.element_size()
            snapshot.add(tensor_id, part.data_ptr(), part, copied_bytes)


def _is_large_and_frozen(tensor: Any) -> bool:
    return (
        not tensor.requires_grad
        and tensor.layout is _STRIDED
        and not (tensor.is_nested or tensor.numel() < _SMALLEST_TRUSTED)
    )


def mark_if_frozen(name: str, kind: int, tensor: Any, bystander: bool) -> None:
    if is_plain(tensor) and _is_large_and_frozen(tensor):
        inspection.mark_frozen(recorder.declare(name, kind, tensor.dtype, tensor.shape, bystander))


def _in_place(name: str, tensor: Any) -> Iterator[tuple[str, Any]]:
    """The tensors inside subclasses, with no copy made."""
    if (
        type(tensor) in PLAIN_TYPES
        or torch.nn.parameter.is_lazy(tensor)
        or not (parts := _parts(tensor))
    ):
        yield name, tensor
    else:
        for suffix, part in parts.items():
            yield from _in_place(name + suffix, part)


class UnchangedTensors:
    """Spares reading a large frozen tensor at every step, by trusting PyTorch's version counter.

    An edit through `.data` escapes the counter, so the final state is always read in full.
    """

    def __init__(self) -> None:
        self._versions: dict[int, tuple[int, ...]] = {}

    def add(
        self, snapshot: Snapshot, name: str, kind: int, tensor: Any, bystander: bool, owner: Any
    ) -> None:
        """`tensor` is `owner`, or this rank's share of it."""
        if owner.requires_grad or owner.is_inference() or snapshot.may_be_dropped:
            return add(snapshot, name, kind, tensor, bystander)
        snapshot.is_in_place &= type(tensor) in PLAIN_TYPES
        for part_name, part in _in_place(name, tensor):
            if (
                is_plain(part)
                and _is_large_and_frozen(part)
                and not (part.is_meta or part.is_inference())
            ):
                tensor_id = recorder.declare(part_name, kind, part.dtype, part.shape, bystander)
                snapshot.is_in_place = False  # What to add is decided anew at each step.
                # An op on a subclass moves its own counter, and not those of the tensors inside.
                version = (id(owner), owner._version, part.data_ptr(), part._version)
                if self._versions.get(tensor_id) == version:
                    snapshot.add(tensor_id, 0, None)
                    continue
                self._versions[tensor_id] = version
            add(snapshot, part_name, kind, part, bystander)


def within(value: Any, name: str = "", depth: int = 4) -> list[tuple[str, Any]]:
    """The tensors in nested lists and dicts, with dotted names."""
    if type(value) in PLAIN_TYPES:
        return [(name, value)]
    if callable(getattr(type(value), "items", None)):
        members = value.items()
    elif isinstance(value, (list, tuple)):
        members = enumerate(value)
    else:
        return [(name, value)] if isinstance(value, torch.Tensor) else []
    found = []
    for index, (key, item) in enumerate(members if depth > 0 else ()):
        item_name = f"{name}.{key if isinstance(key, (str, int)) else index}"
        found += within(item, item_name, depth - 1)
    return found
