"""Reads protocol/schema.yaml and the data in env/."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
NOTICE = "Generated from {} by `tools/dev format`."
SCHEMA = "protocol/schema.yaml"


def load(path: str) -> Any:
    return yaml.safe_load((ROOT / path).read_text())


def snake_case(name: str) -> str:
    return re.sub(r"\W", "_", name.lower())


def camel_case(name: str) -> str:
    return snake_case(name).title().replace("_", "")


@dataclass(frozen=True)
class Field:
    key: str  # as it is stored
    type: str  # "choice" where there are `choices`
    choices: dict[str, str]
    is_optional: bool
    keeps_null: bool

    @property
    def name(self) -> str:
        return snake_case(self.key)


@dataclass(frozen=True)
class Message:
    name: str
    about: str
    fields: list[Field]
    has_site: bool
    is_open: bool
    has_module: bool


def _field(key: str, spec: str | dict[str, str]) -> Field:
    if isinstance(spec, dict):
        return Field(key, "choice", spec, is_optional=False, keeps_null=False)
    plain = spec.removesuffix("?").removesuffix("|null")
    return Field(key, plain, {}, is_optional=plain != spec, keeps_null=spec.endswith("|null"))


def _messages(entries: dict[str, Any]) -> list[Message]:
    return [
        Message(
            name,
            entry["about"],
            [_field(*each) for each in entry.get("fields", {}).items()],
            has_site=entry.get("site", False),
            is_open=entry.get("open", False),
            has_module=not entry.get("read_by_others", False),
        )
        for name, entry in entries.items()
    ]


_SCHEMA = load(SCHEMA)
NOTES = _messages(_SCHEMA["notes"])
CAUSES: list[str] = list(_SCHEMA["causes"])
REQUESTS = [
    request
    for owner in (*_SCHEMA["causes"].values(), _SCHEMA)
    for request in _messages(owner.get("requests", {}))
]
