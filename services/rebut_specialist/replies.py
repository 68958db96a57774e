"""The schema that a model is shown, and the reading of what it replies."""

import re
from functools import cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from rebut_schemas.replies import REPLY_TO, Reply, SpecDraft, Task
from rebut_shared.settings import explain
from rebut_specialist.conversation import Schema

HIDDEN = ("type", "unreadReferences")
FENCE = re.compile(r"```(?:json)?\s*\n(.*)\n\s*```", re.DOTALL)


class Unusable(Exception):
    """An answer that the model may try again. The message is written for the model."""


@cache
def reply_schema(task: Task) -> Schema:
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
