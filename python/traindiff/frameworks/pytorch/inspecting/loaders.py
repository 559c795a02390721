"""Records which examples a loader chooses, or has it take those of the other side."""

from __future__ import annotations

import weakref
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from traindiff.core import generators, inspection, notes, patching, recorder, training
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import private, tensors
from traindiff.frameworks.pytorch.inspecting import grafts
from traindiff.frameworks.pytorch.inspecting.calls import Calls

_MOST_WAITING = 512  # tensors, for a loader that no module of PyTorch's takes from
_FEWEST_TO_REPEAT = 4  # examples; fewer could come again by chance


@dataclass
class _Epoch:
    loader: int
    number: int
    sampling: Any
    wanted: list[int]  # the indices that are still to be given
    sampled: int = 0


class _Field(NamedTuple):
    loader: int
    epoch: int
    batch: int
    name: str
    copy: Any


def _generator_states() -> list[int]:
    return [generator.fingerprint() for generator in generators.known.values()]


class Loaders:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._data_sets: list[Any] = []  # A script may make a new loader for each epoch.
        self._epoch_counts: dict[int, int] = {}
        self._epochs: weakref.WeakKeyDictionary[Any, _Epoch] = weakref.WeakKeyDictionary()
        self._delivered: Counter[int] = Counter()
        self._given: dict[tuple[int, ...], list[int]] = {}  # by the loader, the batch and its own
        self._waiting: deque[_Field] = deque(maxlen=_MOST_WAITING)
        self._trained_on: list[_Field] = []
        self._training_loaders: set[int] = set()
        loading = torch.utils.data.dataloader
        patching.around(loading.DataLoader, "__iter__", self._loading)
        patching.around(loading, "_BaseDataLoaderIter.__next__", self._next_batch)
        if inspection.ALIGNING:
            patching.around(loading, "_BaseDataLoaderIter._next_index", self._next_indices)
            for fetcher in ("_MapDatasetFetcher", "_IterableDatasetFetcher"):
                patching.around(torch.utils.data._utils.fetch, f"{fetcher}.fetch", self._fetching)

    def _loading(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        before, self._calls.is_loading = self._calls.is_loading, True
        try:
            return original(*args, **kwargs)
        finally:
            self._calls.is_loading = before

    def _fetching(self, original: Any, /, *args: Any) -> Any:
        before = _generator_states()
        batch = self._loading(original, *args)
        if _generator_states() != before:
            notes.random_fetch()
        return batch

    def _epoch_of(self, iterator: Any) -> _Epoch:
        epoch = self._epochs.get(iterator)
        if epoch is None or epoch.sampling is not iterator._sampler_iter:
            if all(known is not iterator._dataset for known in self._data_sets):
                self._data_sets.append(iterator._dataset)
            loader = next(i for i, it in enumerate(self._data_sets) if it is iterator._dataset)
            number = self._epoch_counts[loader] = self._epoch_counts.get(loader, -1) + 1
            wanted = grafts.given_tensor(f"order {loader} {number}", step=0)
            indices = [] if wanted is None else wanted.long().tolist()
            fits = bool(indices) and max(indices) < len(iterator._dataset)
            epoch = _Epoch(loader, number, iterator._sampler_iter, indices if fits else [])
            self._epochs[iterator] = epoch
        return epoch

    def _next_indices(self, original: Any, iterator: Any) -> Any:
        own = original(iterator)
        if type(own) is not list or not all(hasattr(each, "__index__") for each in own):
            return own
        epoch = self._epoch_of(iterator)
        notes.examples(
            rank=inspection.rank(),
            loader=epoch.loader,
            epoch=epoch.number,
            batch=epoch.sampled,
            indices=[str(int(each)) for each in own],
        )
        wanted, epoch.wanted = epoch.wanted[: len(own)], epoch.wanted[len(own) :]
        # A shuffle that the script repeats is repeated, so that this fault is not mended.
        if wanted and len(own) >= _FEWEST_TO_REPEAT and own != sorted(own):
            wanted = self._given.setdefault((epoch.loader, epoch.sampled, *own), wanted)
        epoch.sampled += 1
        return wanted or own

    def _next_batch(self, original: Any, iterator: Any) -> Any:
        batch = self._loading(original, iterator)
        if inspection.ALIGNING:
            training.attempt(self._on_batch, self._epoch_of(iterator), batch)
        return batch

    def _on_batch(self, epoch: _Epoch, batch: Any) -> None:
        place = (epoch.loader, epoch.number, self._delivered[epoch.loader])
        self._delivered[epoch.loader] += 1
        with private.without_overrides():
            for name, tensor in tensors.within(batch):
                grafts.replace(tensor, f"fetched {place[0]} {place[2]} {name}", step=0)
                if tensor.numel() * tensor.element_size() <= inspection.LARGEST_BATCH_BYTES:
                    self._waiting.append(_Field(*place, name, tensor.detach().to("cpu", copy=True)))

    def before_model(self, is_training: bool) -> None:
        """A loader is for the training if its batch goes to a training pass first."""
        if is_training and self._waiting and not self._training_loaders:
            # A script may look at a batch, or go through them all, before it trains.
            last = self._waiting[-1]
            running = {(each.loader, each.number) for each in self._epochs.values()}
            running.add((last.loader, last.epoch))
            latest = dict(sorted(running))
            waiting = [it for it in self._waiting if latest.get(it.loader) == it.epoch]
            self._training_loaders = {field.loader for field in waiting}
            self._trained_on += waiting
        else:
            self._trained_on += [it for it in self._waiting if it.loader in self._training_loaders]
        self._waiting.clear()

    def move_to(self, snapshot: Snapshot) -> None:
        for index, field in enumerate(self._trained_on):
            name = f"(fetched {index})"
            tensors.add(snapshot, name, recorder.ACTIVATION, field.copy)
            notes.fetched(
                step=inspection.step(),
                rank=inspection.rank(),
                loader=field.loader,
                epoch=field.epoch,
                batch=field.batch,
                field=field.name,
                name=name,
            )
        self._trained_on = []
