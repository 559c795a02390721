"""Tries a fix: passes a seed where the user's call of a library leaves it out."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from traindiff.core import imports, patching, requests, sites
from traindiff.core.request_types import Argument


def _calling(name: str, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if sites.is_called_by_user():
        bound = inspect.signature(original).bind_partial(*args, **kwargs)
        if bound.arguments.get(name) is None:
            bound.arguments[name] = 0
            args, kwargs = bound.args, bound.kwargs
    return original(*args, **kwargs)


def _adapt(function: str, name: str, module: Any) -> None:
    patching.around(module, function, functools.partial(_calling, name))


def install(_: Argument) -> None:
    for request in requests.every(Argument):
        module, _colon, function = request.call.partition(":")
        imports.when_imported(module, functools.partial(_adapt, function, request.name))
