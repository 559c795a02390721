"""Records the random numbers of a differentiated function, or gives it those of the other side.

A key that the script uses again gives the same numbers again, so that fault is not mended.
"""

from __future__ import annotations

import inspect
import threading
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from traindiff.core import inspection, sites, training
from traindiff.frameworks.jax import trees
from traindiff.frameworks.jax.inspecting import host
from traindiff.frameworks.jax.inspecting.site import Site

FUNCTIONS = ("bernoulli", "normal", "uniform")


class Draw(NamedTuple):
    site: Site
    order: int
    device: int
    micro_batch: int
    unit: str
    family: str
    module: int | None
    values: Any
    is_given: bool


drawn: list[Draw] = []
_keys: dict[tuple[bytes, str], tuple[str, int]] = {}  # by the script's own key
_lock = threading.Lock()  # Devices call back at the same time.


def _family(name: str, given: dict[str, Any]) -> str | None:
    numbers = {
        "bernoulli": [given.get("p", 0.5)],
        "normal": [0, 1],
        "uniform": [given.get("minval", 0), given.get("maxval", 1)],
    }[name]
    if not all(isinstance(each, (int, float)) for each in numbers):
        return None
    return " ".join([name, *(f"{each:.6g}" for each in numbers)])


def aligned(site: Site, name: str, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    own = original(*args, **kwargs)
    given = inspect.signature(original).bind(*args, **kwargs).arguments
    if site.binds.is_paused or (family := _family(name, given)) is None:
        return own
    module = site.ops.module
    path = () if module is None else site.calls[module].described.path
    place = f"{path} {sites.user_stack()} {family}"
    unit, order = f"{sites.number_of((place, 0))}.{site.draws[place]}", sum(site.draws.values())
    site.draws[place] += 1

    def give(device: int, key: Any, values: Any) -> Any:
        origin = (key.tobytes(), family)
        is_again = any(each.unit == unit and each.device == device for each in drawn)
        is_again = is_again and _keys.get(origin, ("", 0))[1] == inspection.step()
        micro_batch = 0 if is_again else site.next_micro_batch(unit, device)
        wanted = host.given_array(
            *_keys.setdefault(origin, (f"draw {device} {micro_batch} {unit}", inspection.step()))
        )
        is_given = wanted is not None and wanted.size == values.size
        if is_given:
            values = wanted.reshape(values.shape).astype(values.dtype)
        if not is_again:
            drawn.append(
                Draw(site, order, device, micro_batch, unit, family, module, values, is_given)
            )
        return values

    def answer(device: int, key: Any, values: Any) -> list[Any]:
        with _lock:
            found = training.attempt(give, device, np.array(key), np.array(values))
        return [values if found is None else found]

    def asked() -> Any:
        key = (
            jax.random.key_data(given["key"]) if trees.is_typed_key(given["key"]) else given["key"]
        )
        # Through `where`, it varies over a mesh as the script's own numbers do.
        return jnp.where(True, host.ask(answer, [own], key, own)[0], own)

    return site.binds.unwatched(asked)
