"""What a resume can lose of PyTorch's objects, gradients and loaders' workers too."""

from __future__ import annotations

import pickle
from typing import Any

import torch

from traindiff.core import patching, request_types
from traindiff.frameworks.pytorch import tensors
from traindiff.interventions import carry, checksums

_LARGEST_ATTRIBUTE = 1 << 20  # Beyond it lies the data itself, which no worker changes.


def read_tensors(_: object) -> None:
    def read(tensor: Any) -> bytes:
        with tensors.unobserved():
            return str(tensors.fingerprint(tensor)).encode()

    checksums.readers[torch.Tensor] = read


def _pieces_of(name: str, value: Any) -> list[carry.Piece] | None:
    if isinstance(value, torch.nn.Module):
        state = carry.Piece(name, "model", value.state_dict(), value.load_state_dict)
        return [state, _gradients_of(name, list(value.parameters()))]
    if isinstance(value, torch.optim.Optimizer):
        return [_part_of_optimizer(name, value, part) for part in ("state", "param_groups")]
    if isinstance(value, torch.Tensor) and value.requires_grad and value.is_leaf:
        return [_gradients_of(name, [value])]
    return None


def _part_of_optimizer(name: str, optimizer: Any, part: str) -> carry.Piece:
    def put(value: Any) -> None:
        optimizer.load_state_dict({**optimizer.state_dict(), part: value})

    kind: carry.Kind = "optimizer" if part == "state" else "schedule"
    return carry.Piece(f"{name}.{part}", kind, optimizer.state_dict()[part], put)


def _gradients_of(name: str, parameters: list[Any]) -> carry.Piece:
    def put(gradients: list[Any]) -> None:
        for parameter, gradient in zip(parameters, gradients):
            parameter.grad = gradient

    return carry.Piece(f"{name}'s .grad", "gradients", [it.grad for it in parameters], put)


class _Worker:
    """A persistent worker keeps the copy of the data set that it was started with, and what it has
    made of it since. The workers of a resumed process get new copies."""

    def __init__(self) -> None:
        self._has_begun = False

    @staticmethod
    def _pieces(dataset: Any) -> list[carry.Piece]:
        pieces = carry.global_generators()
        for name, value in getattr(dataset, "__dict__", {}).items():
            if (
                getattr(value, "nbytes", 0) + 8 * len(value if isinstance(value, list) else ())
                < _LARGEST_ATTRIBUTE
            ):
                put = lambda it, name=name: setattr(dataset, name, it)  # noqa: E731
                pieces.append(carry.Piece(f".{name}", "worker", value, put))
        return pieces

    def fetching(self, original: Any, fetcher: Any, /, *args: Any) -> Any:
        worker = torch.utils.data.get_worker_info()
        if worker is None or not _is_persistent:
            return original(fetcher, *args)
        kind = type(fetcher.dataset).__name__
        label = f"worker {worker.id} of {kind} with {len(fetcher.dataset)} rows"
        if not self._has_begun:
            self._has_begun = True
            earlier = carry.taken_aside(label.__eq__)
            if earlier and carry.offer(kind, "worker"):
                for piece in self._pieces(fetcher.dataset):
                    if piece.name in earlier:
                        piece.put(pickle.loads(earlier[piece.name][1]))
        batch = original(fetcher, *args)
        carry.put_aside(label, self._pieces(fetcher.dataset))
        return batch


_is_persistent = False


def _on_worker_start(*args: Any, **_: Any) -> None:
    global _is_persistent
    names = _worker_loop.__code__.co_varnames
    _is_persistent = bool(dict(zip(names, args)).get("persistent_workers"))


_worker_loop = torch.utils.data._utils.worker._worker_loop


def install(request: request_types.Carry) -> None:
    read_tensors(request)
    carry.finders.append(_pieces_of)
    utilities = torch.utils.data._utils
    patching.before(utilities.worker, "_worker_loop", _on_worker_start)
    patching.around(utilities.fetch, "_MapDatasetFetcher.fetch", _Worker().fetching)
