"""The C++ types of notes and requests, and the table of causes."""

from __future__ import annotations

from generate.schema import CAUSES, NOTES, NOTICE, REQUESTS, SCHEMA, Field, Message
from generate.schema import camel_case as camel
from generate.schema import snake_case as snake

_HEAD = f"// {NOTICE.format(SCHEMA)}\n"
_TYPES = {
    "text": "std::string",
    "digits": "std::string",
    "int": "int64_t",
    "bool": "bool",
    "lines": "Lines",
    "words": "Words",
    "ints": "std::vector<int64_t>",
}


def _member(field: Field) -> str:
    if field.choices:
        choice, texts = camel(field.name), (f'"{text}"' for text in field.choices.values())
        names = ", ".join(f"k{camel(name)}" for name in field.choices)
        return (
            f"enum class {choice} : uint8_t {{ {names} }};\n"
            f"friend constexpr auto spellings({choice}) {{"
            f" return std::array{{{', '.join(texts)}}}; }}\n"
            f"{choice} {field.name}{{}};"
        )
    if field.is_optional and field.type in ("text", "int", "bool"):
        return f"std::optional<{_TYPES[field.type]}> {field.name};"
    start = {"int": " = 0", "bool": " = false"}.get(field.type, "")
    return f"{_TYPES[field.type]} {field.name}{start};"


def _struct(message: Message) -> str:
    members = [_member(field) for field in message.fields]
    visits = [f'visit("{field.key}", self.{field.name});' for field in message.fields]
    if message.has_site:
        members.append("Site at;")
        visits.append('visit("", self.at);')
    if message.is_open:
        members.append("Entries entries;")
        visits.append('visit("", self.entries);')
    parameters = "auto& self, auto&& visit" if visits else "auto&, auto&&"
    return "\n".join(
        [
            f"// {message.about}",
            f"struct {camel(message.name)} {{",
            f'static constexpr std::string_view kName = "{message.name}";',
            *members,
            f"static void fields({parameters}) {{ {' '.join(visits)} }}",
            "};\n",
        ]
    )


def _in_namespace(name: str, body: str) -> str:
    return f"namespace traindiff::{name} {{\n\n{body}\n}}  // namespace traindiff::{name}\n"


def _header(namespace: str, body: str) -> str:
    head = f'{_HEAD}#pragma once\n\n#include "protocol/fields.hpp"\n\n'
    return head + _in_namespace(f"inline protocol{namespace}", body)


def _cause_ids() -> str:
    names = ", ".join(f"k{camel(name)}" for name in CAUSES)
    texts = ", ".join(f'"{name}"' for name in CAUSES)
    return (
        f"enum class CauseId : uint8_t {{ {names}, }};\n\n"
        f"constexpr auto spellings(CauseId) {{ return std::array{{{texts}}}; }}\n"
    )


def _cause_table() -> str:
    declarations = "".join(f"Definition define_{snake(name)}();\n" for name in CAUSES)
    rows = "".join(f"define_{snake(name)}(),\n" for name in CAUSES)
    body = (
        f"{declarations}\nconst Definition& definition_of(CauseId id) {{\n"
        f"static const std::array table = {{\n{rows}}};\n"
        "static_assert(std::size(table) == spellings(CauseId()).size());\n"
        "return table.at(static_cast<size_t>(id));\n}\n"
    )
    return f'{_HEAD}#include "causes/definition.hpp"\n\n' + _in_namespace("causes", body)


def files() -> dict[str, str]:
    return {
        "src/protocol/notes.hpp": _header("::note", "\n".join(map(_struct, NOTES))),
        "src/protocol/requests.hpp": _header("::request", "\n".join(map(_struct, REQUESTS))),
        "src/protocol/cause_id.hpp": _header("", _cause_ids()),
        "src/causes/table.cpp": _cause_table(),
    }
