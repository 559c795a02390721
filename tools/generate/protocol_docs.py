"""The page on the notes in a recording."""

from __future__ import annotations

from generate.schema import NOTES, NOTICE, SCHEMA, Field, Message

_PAGE = """\
# Notes in a recording

{notice}

Besides hashing tensors, the [agent](architecture.md) notes what it sees, such as a seed or a file
that was read. Most notes only help to find a cause. Each is a JSON object in a
[process log](../reference/formats.md#process-logs), with a `type` and the fields below. `?` marks
an optional field. "Site" stands for three fields that identify the line of your code behind the
event: `file`, `line` and a number, `site`.

The same schema has the requests that the launcher makes of the agent during an experiment. They
travel in `TRAINDIFF_INTERVENTIONS`, are not stored, and change between releases.

| Type | Fields | Meaning |
|---|---|---|
{notes}
"""


def _field(field: Field) -> str:
    choices = f" ({', '.join(field.choices.values())})" if field.choices else ""
    return f"`{field.key}`{'?' * field.is_optional}{choices}"


def _row(message: Message) -> str:
    fields = [*map(_field, message.fields), *["site"] * message.has_site]
    listed = "any" if message.is_open else ", ".join(fields)
    return f"| `{message.name}` | {listed} | {message.about} |"


def files() -> dict[str, str]:
    page = _PAGE.format(notice=NOTICE.format(f"`{SCHEMA}`"), notes="\n".join(map(_row, NOTES)))
    return {"docs/internals/protocol.md": page}
