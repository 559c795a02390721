"""The agent's constructors of notes, its types of requests, and its facts about frameworks."""

from __future__ import annotations

import textwrap

from generate.schema import NOTES, NOTICE, REQUESTS, SCHEMA, Field, Message, load
from generate.schema import camel_case as camel
from generate.schema import snake_case as snake

_FRAMEWORKS = "env/frameworks.yaml"
_TYPES = {
    "text": "str",
    "digits": "int",
    "int": "int",
    "bool": "bool",
    "lines": "list[str]",
    "words": "list[str]",
    "ints": "tuple[int, ...]",
}
_SEPARATORS = {"lines": "\n", "words": " "}


def _head(about: str, source: str, imports: str) -> str:
    return f'"""{about}\n\n{NOTICE.format(source)}\n"""\n\n{imports}\n'


def _docstring(about: str) -> str:
    lines = textwrap.wrap(about, 90)
    return '    """' + "\n    ".join(lines) + ("\n    " if len(lines) > 1 else "") + '"""\n'


def _type(field: Field) -> str:
    plain = f"Literal{list(field.choices.values())}" if field.choices else _TYPES[field.type]
    return f"{plain} | None" if field.is_optional else plain


def _constructor(note: Message) -> str:
    parameters, always, later = [], [], ""
    for field in note.fields:
        value = field.name
        if field.type in _SEPARATORS:
            value = f"{_SEPARATORS[field.type]!r}.join({value})"
        is_left_out = field.is_optional and not field.keeps_null
        parameters.append(f"{field.name}: {_type(field)}" + (" = None" if is_left_out else ""))
        if is_left_out:
            later += f"    if {field.name} is not None:\n        fields[{field.key!r}] = {value}\n"
        elif later:
            later += f"    fields[{field.key!r}] = {value}\n"
        else:
            always.append(f"{field.key!r}: {value}")
    parameters += ["at: sites.Line | None"] * note.has_site
    signature = f"*, {', '.join(parameters)}" if len(parameters) > 1 else "".join(parameters)
    fields = f"{{{', '.join(always)}}}"
    if note.is_open:
        signature, fields = "entries: dict[str, str]", "entries"
    if later:
        later, fields = f"    fields: dict[str, object] = {fields}\n{later}", "fields"
    if note.has_site:
        described = "sites.describe(at)"
        fields = described if fields == "{}" else f"{fields} | {described}"
    return (
        f"def {snake(note.name)}({signature}) -> None:\n{_docstring(note.about)}{later}"
        f"    recorder.note({note.name!r}, {fields})\n"
    )


def _request_class(request: Message) -> str:
    members = "".join(f"    {field.name}: {_type(field)}\n" for field in request.fields)
    return f"class {camel(request.name)}(NamedTuple):\n{_docstring(request.about)}{members}"


def _request_row(request: Message) -> str:
    types = [
        tuple(field.choices.values()) or field.type + "?" * field.is_optional
        for field in request.fields
    ]
    module = snake(request.name) if request.has_module else None
    return f"{request.name!r}: ({camel(request.name)}, {types!r}, {module!r}),"


def _notes() -> str:
    imports = (
        "from __future__ import annotations\n\nfrom typing import Literal\n\n"
        "from traindiff.core import recorder, sites\n"
    )
    head = _head("The notes that the agent leaves for the launcher.", SCHEMA, imports)
    return head + "\n".join(map(_constructor, NOTES))


def _requests() -> str:
    imports = "from __future__ import annotations\n\nfrom typing import Any, Literal, NamedTuple\n"
    return (
        _head("What the launcher can ask of the agent.", SCHEMA, imports)
        + "\n".join(map(_request_class, REQUESTS))
        + "\n# In the order of application: the type, its fields' types, and its module.\n"
        + "BY_NAME: dict[str, tuple[Any, list[str | tuple[str, ...]], str | None]] = {\n"
        + "\n".join(map(_request_row, REQUESTS))
        + "}\n"
    )


def _frameworks() -> str:
    entries = load(_FRAMEWORKS).values()
    facts = {
        "MODULES": [each["module"] for each in entries if "module" in each],
        "ADAPTERS": {each["module"]: each["adapter"] for each in entries if "adapter" in each},
        "PACKAGES": [name for each in entries for name in each.get("packages", [])],
        "SEEDING": {k: v for each in entries for k, v in each.get("seeding", {}).items()},
    }
    head = _head("The names of the frameworks.", _FRAMEWORKS, "")
    return head + "".join(f"{name} = {value!r}\n" for name, value in facts.items())


def files() -> dict[str, str]:
    return {
        "python/traindiff/core/notes.py": _notes(),
        "python/traindiff/core/request_types.py": _requests(),
        "python/traindiff/core/framework_names.py": _frameworks(),
    }
