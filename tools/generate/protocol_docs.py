"""The page on notes and requests."""

from __future__ import annotations

from generate.schema import NOTES, NOTICE, REQUESTS, SCHEMA, Field, Message

_PAGE = """\
# Notes and requests

{notice}

## Notes

A note is a JSON object in a [recording's log](recordings.md#a-log), with a `type` and these fields.
A reader ignores types and fields that it does not know. "Site" stands for `file`, `line` and
`site`: the line of your code behind the event, and a number for that line. `?` marks a field that
may be missing. Notes are evidence, and most have no bearing on a verdict.

| Type | Fields | Meaning |
|---|---|---|
{notes}

## Requests

In an experiment, the launcher puts requests for the agent into `TRAINDIFF_INTERVENTIONS`, as words
like `clock=1700000000,13`. They are not stored, and change between releases. An agent that gets a
request that it does not know marks its recording as incomplete.

| Request | Fields | Meaning |
|---|---|---|
{requests}
"""


def _field(field: Field) -> str:
    choices = f" ({', '.join(field.choices.values())})" if field.choices else ""
    return f"`{field.key}`{'?' * field.is_optional}{choices}"


def _row(message: Message) -> str:
    fields = [*map(_field, message.fields), *["site"] * message.has_site]
    listed = "any" if message.is_open else ", ".join(fields)
    return f"| `{message.name}` | {listed} | {message.about} |"


def files() -> dict[str, str]:
    notes, requests = ("\n".join(map(_row, each)) for each in (NOTES, REQUESTS))
    page = _PAGE.format(notice=NOTICE.format(f"`{SCHEMA}`"), notes=notes, requests=requests)
    return {"docs/protocol.md": page}
