"""Records the random numbers of each step, or gives the script those of the other side.

The script's own op still runs. What it would have drawn again, it is given again, and what it draws
anew in a backward pass stays its own. So a fault in how it uses its generators is not mended.
"""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import torch

from traindiff.core import inspection, notes, recorder, sites, training
from traindiff.core.snapshot import Snapshot
from traindiff.frameworks.pytorch import cuda, private, tensors
from traindiff.frameworks.pytorch.inspecting import calls, grafts
from traindiff.frameworks.pytorch.watching import Watching

# A draw that depends on a tensor is aligned by its generator's state, so that the tensor counts.
_BY_STATE = "state of "


class _Draw(NamedTuple):
    micro_batch: int
    unit: str
    family: str
    module: str
    values: Any
    is_given: bool


def _family(op: Any, given: dict[str, Any]) -> str:
    name = str(op._schema.name).rpartition(":")[2].rstrip("_").removesuffix("_like")
    others = (each for key, each in given.items() if key not in ("self", "input", "out"))
    if any(isinstance(each, torch.Tensor) for each in others):
        return _BY_STATE + name
    if name == "native_dropout":
        return f"bernoulli {1 - given['p']:.6g}"
    if name == "bernoulli" and (op._overloadname != "default" or "p" in given):
        return f"bernoulli {given.get('p', 0.5):.6g}"
    if name in ("rand", "uniform"):
        return f"uniform {given.get('from', 0):.6g} {given.get('to', 1):.6g}"
    if name in ("randn", "normal"):
        return f"normal {given.get('mean', 0):.6g} {given.get('std', 1):.6g}"
    if name == "randint":
        return f"integers {given.get('low', 0)} {given['high']}"
    return "permutation" if name == "randperm" else _BY_STATE + name


def _generator(given: dict[str, Any]) -> Any:
    tensor = next((each for each in given.values() if isinstance(each, torch.Tensor)), None)
    device = given.get("device") or getattr(tensor, "device", None) or torch.device("cpu")
    if given.get("generator") is not None or device.type != "cuda":
        return given.get("generator") or torch.default_generator
    index = torch.cuda.current_device() if device.index is None else device.index
    return torch.cuda.default_generators[index]


def _copy_overlap(target: Any, value: Any) -> bool:
    """The sides may pad their batches to other lengths."""
    if value.numel() == target.numel():
        target.copy_(value.reshape(target.shape))
    elif value.dim() == target.dim() > 1 and len(value) == len(target):
        overlap = tuple(slice(min(sizes)) for sizes in zip(value.shape, target.shape))
        target[overlap].copy_(value[overlap])
    else:
        return False
    return True


class Draws(Watching):
    def __init__(self, running: calls.Calls) -> None:
        super().__init__()
        self._calls = running
        self._draws: list[_Draw] = []
        self._counts: Counter[tuple[int, str]] = Counter()
        self._keys: dict[tuple[int, str], tuple[str, int]] = {}  # by the generator's state before

    def run(self, op: Any, args: Any, kwargs: Any) -> Any:
        if torch.Tag.nondeterministic_seeded not in op.tags or not self._calls.is_training:
            return op(*args, **kwargs)
        if cuda.is_capturing():
            return op(*args, **kwargs)
        with private.without_overrides():
            return self._draw(op, args, kwargs)

    def _draw(self, op: Any, args: Any, kwargs: Any) -> Any:
        given = dict(zip((each.name for each in op._schema.arguments), args)) | kwargs
        family, generator = _family(op, given), _generator(given)
        # Outside the model, a generator of the script's own makes data, which its seed aligns.
        makes_data = given.get("generator") is not None and not self._calls.running
        if (makes_data and family != "permutation") or training.state.ended:
            return op(*args, **kwargs)
        state = generator.get_state()
        origin = (tensors.fingerprint(state), family)
        place = (
            self._calls.micro_batch,
            f"{self._calls.module_name} {sites.user_stack()} {family}",
        )
        unit = f"{sites.number_of((place[1], 0))}.{self._counts[place]}"
        is_new = not calls.is_in_backward()
        key = self._keys.get(origin)
        key = key or (
            (f"draw {inspection.rank()} {place[0]} {unit}", inspection.step()) if is_new else None
        )
        wanted = None if key is None else grafts.given_tensor(*key)
        by_state = family.startswith(_BY_STATE)
        if by_state and wanted is not None and wanted.numel() == state.numel():
            generator.set_state(wanted.to(torch.uint8))
        before = generator.get_state()
        result = op(*args, **kwargs)
        if torch.equal(before, generator.get_state()):  # as attention does without dropout
            generator.set_state(state)
            return result
        values = (
            before if by_state else grafts.local(result[-1] if type(result) is tuple else result)
        )
        if values is None:
            return result
        is_given = wanted is not None and (by_state or _copy_overlap(values, wanted))
        if is_given and type(result) is tuple and not by_state:  # native_dropout's
            result[0].copy_(args[0] * values / (1 - given["p"]))
        if key is not None:
            self._keys[origin] = key
        if is_new:
            self._counts[place] += 1
            copy = values.to("cpu", torch.uint8 if "bernoulli " in family else None, copy=True)
            module = self._calls.module_name or ""
            self._draws.append(_Draw(place[0], unit, family, module, copy, is_given))
        return result

    def move_to(self, snapshot: Snapshot) -> None:
        for index, draw in enumerate(self._draws):
            name = f"(draw {index})"
            tensors.add(snapshot, name, recorder.ACTIVATION, draw.values)
            notes.draw(
                step=inspection.step(),
                rank=inspection.rank(),
                member=inspection.rank(),
                micro_batch=draw.micro_batch,
                unit=draw.unit,
                family=draw.family,
                module=draw.module,
                name=name,
                is_given=draw.is_given,
            )
        self._draws, self._counts = [], Counter()
