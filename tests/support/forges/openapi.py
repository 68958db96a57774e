"""GitHub's own description of its API, and its own examples of webhooks."""

import copy
import json
from functools import cache

from jsonschema import Draft4Validator

from tests.support.programs import npm_package

BLANKS = {"string": "", "integer": 1, "number": 1, "boolean": False, "array": []}


@cache
def description():
    def allow_null(node):
        """OpenAPI 3.0 says `nullable` where JSON Schema has a type."""
        return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node

    path = npm_package("@octokit/openapi@24.0.0") / "@octokit/openapi/generated/api.github.com.json"
    return json.loads(path.read_bytes(), object_hook=allow_null)


@cache
def webhook_examples():
    path = npm_package("@octokit/webhooks-examples@7.6.1") / "@octokit/webhooks-examples/api.github.com/index.json"
    return {event["name"]: event["examples"] for event in json.loads(path.read_bytes())}


def example(event, action=None, **parts):
    """An example payload, with `parts` laid over it."""
    found = next(each for each in webhook_examples()[event] if each.get("action") == action)
    return overlay(copy.deepcopy(found), parts)


def overlay(payload, parts):
    for name, part in parts.items():
        payload[name] = overlay(payload[name], part) if isinstance(payload.get(name), dict) else part
    return payload


def check_request(method, template, query, body):
    operation = description()["paths"][template][method.lower()]
    assert set(query) <= {follow(parameter)["name"] for parameter in operation.get("parameters", [])}, query
    if body is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        assert set(body) <= set(follow(schema)["properties"]), body
        validate(schema, body)


def valid_reply(method, template, status, body):
    """The body, with blanks for the required fields that the fake has no use for."""
    response = follow(description()["paths"][template][method.lower()]["responses"][str(status)])
    schema = response["content"]["application/json"]["schema"]
    validate(schema, whole := complete(schema, body))
    return whole


def validate(schema, value):
    Draft4Validator({"allOf": [schema], "components": description()["components"]}).validate(value)


def follow(node):
    """Through references, and into the first of several choices."""
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        return follow(description()["components"][kind][name])
    choices = node.get("anyOf") or node.get("oneOf") or node.get("allOf")
    return follow(choices[0]) if choices and "properties" not in node else node


def complete(schema, given):
    schema = follow(schema)
    if isinstance(given, list):
        return [complete(schema["items"], each) for each in given]
    if given is ... and "enum" in schema:
        return schema["enum"][0]
    if isinstance(given, dict) or (given is ... and schema.get("type", "object") == "object"):
        fields = dict.fromkeys(schema.get("required", []), ...) | ({} if given is ... else given)
        # A field that the description lacks fails here, so the fake cannot invent one.
        return {name: complete(schema["properties"][name], value) for name, value in fields.items()}
    return BLANKS[schema["type"]] if given is ... else given
