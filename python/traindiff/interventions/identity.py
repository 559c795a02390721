"""Makes the hashes and ids of the script's objects follow their order of use, not their address.

Unlike turning address randomisation off, this steadies neither stale memory nor sets of strings.
"""

from __future__ import annotations

import builtins
import functools
import itertools
import sys
import weakref
from typing import Any

from traindiff.core import imports, patching, sites
from traindiff.core.request_types import Identity

_address_of = builtins.id
_numbers: dict[int, tuple[int, Any]] = {}
_next_number = itertools.count(1)
_salt = 0


def _identity(value: Any) -> int:
    address = _address_of(value)
    if address not in _numbers:
        try:
            keeper = weakref.ref(value, functools.partial(_numbers.pop, address))
        except TypeError:
            keeper = value  # Kept alive, so that its address is never another object's.
        # Tuples of integers hash alike in every process.
        _numbers[address] = (hash((next(_next_number), _salt)) % 2**44 * 16 + 1, keeper)
    return _numbers[address][0]


def steady_hash(self: Any) -> int:
    return _identity(self)


def _id(value: Any, /) -> int:
    by_user = sites.is_user_file(sys._getframe(1).f_code.co_filename)
    return _identity(value) if by_user else _address_of(value)


def _adopt(made: Any) -> Any:
    if isinstance(made, type) and getattr(made, "__hash__", None) is object.__hash__:
        type.__setattr__(made, "__hash__", steady_hash)
    return made


def _building_class(original: Any, body: Any, /, *args: Any, **kwargs: Any) -> Any:
    made = original(body, *args, **kwargs)
    # A decorator may be about to add a hash by value, and would keep ours in its place.
    is_decorated = body.__code__.co_firstlineno < getattr(sites.caller(), "f_lineno", 0)
    return _adopt(made) if sites.is_called_by_user() and not is_decorated else made


def _adapt_dataclasses(dataclasses: Any) -> None:
    def processing(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        made = original(*args, **kwargs)
        file = getattr(sys.modules.get(made.__module__), "__file__", None)
        return _adopt(made) if sites.is_user_file(file or "") else made

    patching.around(dataclasses, "_process_class", processing)


def install(request: Identity) -> None:
    global _salt
    _salt = request.salt
    patching.around(builtins, "__build_class__", _building_class)
    # PyTorch's compiler knows the built-in by identity, so only a script that uses it pays.
    if request.replaces_id:
        patching.replace(builtins, "id", _id)
    imports.when_imported("dataclasses", _adapt_dataclasses)
