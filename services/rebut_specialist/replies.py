"""The schema that a model is shown, and the reading of what it replies."""

import re
from functools import cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from rebut_schemas.replies import REPLY_TO, Reply, SpecDraft, Task
from rebut_schemas.work import Brief
from rebut_shared.settings import explain
from rebut_specialist.conversation import Schema, ToolSpec

REPLY = "reply"
HIDDEN = ("type", "unreadReferences")
FENCE = re.compile(r"```(?:json)?\s*\n(.*)\n\s*```", re.DOTALL)


class Unusable(Exception):
    """An answer that the model may try again. The message is written for the model."""


def unusable_fields(brief: Brief) -> list[str]:
    """The fields of a reply for which this turn has nothing to say."""
    subjects = {
        "answers": brief.questions,
        "responses": brief.objections,
        "rulings": brief.objections or brief.questions,
        "settled": any(caveat.status == "open" for caveat in brief.caveats),
        "needsResearch": not brief.research,
    }
    return [name for name, subject in subjects.items() if not subject]


def reply_schema(task: Task, *without: str) -> Schema:
    schema = whole_schema(task)
    fields = {name: field for name, field in schema["properties"].items() if name not in without}
    return schema | {"properties": fields, "required": list(fields)}


@cache
def whole_schema(task: Task) -> Schema:
    """In the strict form that providers enforce: no reference, no default, no optional or extra field."""
    schema = REPLY_TO[task].model_json_schema()
    definitions = schema.pop("$defs", {})

    def strict(node: Schema) -> Schema:
        if "$ref" in node:
            node = definitions[node["$ref"].rpartition("/")[2]] | node
        node = {key: value for key, value in node.items() if key not in ("$ref", "title", "default")}
        if "description" in node:
            node["description"] = " ".join(node["description"].split())
        if "items" in node:
            node["items"] = strict(node["items"])
        if "anyOf" in node:
            node["anyOf"] = [strict(choice) for choice in node["anyOf"]]
        if "properties" in node:
            fields = {name: strict(field) for name, field in node["properties"].items() if name not in HIDDEN}
            node |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        return node

    return strict(schema)


def reply_tool(schema: Schema) -> ToolSpec:
    """Spares a role that writes files the call whose only purpose is to say that it has done so."""

    def bare(node: Schema) -> Schema:
        """The prompt has the descriptions. What is left, every provider takes."""
        if "anyOf" in node:
            return {"anyOf": [bare(choice) for choice in node["anyOf"]]}
        kept: Schema = {key: node[key] for key in ("type", "enum") if key in node}
        kept |= {"enum": [node["const"]]} if "const" in node else {}
        kept |= {"items": bare(node["items"])} if "items" in node else {}
        fields = {name: bare(field) for name, field in node.get("properties", {}).items()}
        return kept | ({"properties": fields} if fields else {})

    purpose = (
        "Gives your reply in the same step as your last edits, which saves a step. It is taken if the step's other "
        "calls all succeed: edits are made, commands exit 0 and tests pass. If not, you see their output and go on."
    )
    return ToolSpec(REPLY, purpose, bare(schema))


def in_short(node: Schema, indent: str = "") -> str:
    """A schema written as a TypeScript type, which models read as well and which takes a third of the tokens."""
    if "anyOf" in node:
        return " | ".join(in_short(choice, indent) for choice in node["anyOf"])
    if "const" in node or "enum" in node:
        return "|".join(f'"{value}"' for value in node.get("enum") or [node["const"]])
    if "items" in node:
        item = in_short(node["items"], indent)
        return f"({item})[]" if {"anyOf", "enum"} & node["items"].keys() else f"{item}[]"
    if "properties" not in node:
        return str(node["type"])
    fields = [
        (f"{name}: {in_short(each, indent + ' ')}", each.get("description"))
        for name, each in node["properties"].items()
    ]
    if not any(note or "\n" in text for text, note in fields):
        return f"{{{', '.join(text for text, _ in fields)}}}"
    lines = [f"{indent} {text}" + (f" // {note}" if note else "") for text, note in fields]
    return "\n".join(["{", *lines, f"{indent}}}"])


def unfenced(text: str) -> str:
    fenced = FENCE.fullmatch(text.strip())
    return fenced[1] if fenced else text.strip()


def read_reply(task: Task, text: str) -> Reply:
    text = unfenced(text)
    if not text:
        raise Unusable("Your reply was empty.")
    try:
        fields: Any = from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        raise Unusable(f"Your reply is not one JSON object ({error}).") from None
    if not isinstance(fields, dict):
        raise Unusable("Your reply is JSON, but not an object.")
    fields.pop("type", None)
    try:
        reply = REPLY_TO[task].model_validate(fields)
    except ValidationError as error:
        raise Unusable(f"Your reply does not fit the schema: {explain(error)[:2000]}.") from None
    if isinstance(reply, SpecDraft):
        reply.spec.unread_references = []
    return reply
