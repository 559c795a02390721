"""Reads the launcher's requests. src/protocol/request_list.hpp writes them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from traindiff.core import request_types, settings

Request = TypeVar("Request")

_READERS: dict[str, Callable[[str], object]] = {
    "text": str,
    "int": int,
    "int?": lambda text: int(text) if text else None,
    "bool": {"0": False, "1": True}.__getitem__,
    "ints": lambda text: tuple(map(int, text.split(":"))) if text else (),
}


def _field(text: str, kind: str | tuple[str, ...]) -> object:
    return _READERS[kind](text) if isinstance(kind, str) else kind[kind.index(text)]


def parse(word: str) -> Any:
    """The request that a word such as "clock=1700000000,13" stands for, or else None."""
    name, has_fields, fields = word.partition("=")
    texts = fields.split(",") if has_fields else []
    try:
        request_type, kinds, _ = request_types.BY_NAME[name]
        return request_type(*map(_field, texts, kinds)) if len(texts) == len(kinds) else None
    except (KeyError, ValueError):
        return None


_GIVEN = {word: parse(word) for word in settings.REQUESTS.split()}
UNKNOWN = [word for word, request in _GIVEN.items() if request is None]


def every(request_type: type[Request]) -> list[Request]:
    return [request for request in _GIVEN.values() if type(request) is request_type]


def last(request_type: type[Request]) -> Request | None:
    """A later request overrides an earlier one of its type."""
    return next(reversed(every(request_type)), None)


def has(request_type: type) -> bool:
    return bool(every(request_type))
