"""A script speaks of Rebut's tools. Here each call is put in the terms of whichever agent is asking."""

import json
import shlex

from tests.support.models import HttpError, Tool, tool

REPLACE = "import sys; p, old, new = sys.argv[1:]; text = open(p).read(); open(p, 'w').write(text.replace(old, new))"


def agent_of(asked):
    sender = asked.headers.get("user-agent", "")
    return next((name for name in ("claude", "codex", "opencode") if sender.startswith(name)), None)


def in_dialect(script):
    def translated(asked):
        answer, agent = script(asked), agent_of(asked)
        if agent is None or isinstance(answer, HttpError):
            return answer
        if isinstance(answer, Tool | list):
            calls = [answer] if isinstance(answer, Tool) else answer
            return [DIALECTS[agent](asked, call.name, **call.arguments) for call in calls]
        if agent == "claude":
            return Tool("StructuredOutput", _complete(answer, _tools(asked)["StructuredOutput"]["input_schema"]))
        return answer

    return translated


def _complete(value, schema):
    """Claude Code holds a reply to the strict schema, in which no field is optional."""
    value = json.loads(value) if isinstance(value, str) and schema.get("type") == "object" else value
    if "anyOf" in schema and value is not None:
        fitting = (each for each in schema["anyOf"] if set(value) <= set(each.get("properties", value)))
        return _complete(value, next(fitting))
    if schema.get("type") == "object":
        return {name: _complete(value.get(name), field) for name, field in schema["properties"].items()}
    if schema.get("type") == "array":
        return [_complete(item, schema["items"]) for item in value or []]
    return "" if value is None and schema.get("type") == "string" else value


def _tools(asked):
    return {each.get("name") or each.get("function", {}).get("name"): each for each in asked.body.get("tools", [])}


def _as_command(name, **arguments):
    match name:
        case "read_file":
            return shlex.join(["cat", arguments["path"]])
        case "read_diff":
            return "cat /run/rebut/materials/change.diff"
        case "run_tests":
            return "python3 -m unittest"
        case "edit_file":
            return shlex.join(["python3", "-c", REPLACE, arguments["path"], arguments["old"], arguments["new"]])
    return arguments["command"]


def _claude(asked, name, path="", **arguments):
    match name:
        case "read_file":
            return tool("Read", file_path=f"/workspace/{path}")
        case "write_file" | "edit_file":
            old, new = arguments.get("old", ""), arguments.get("new") or arguments["content"]
            return tool("Edit", file_path=f"/workspace/{path}", old_string=old, new_string=new)
    return tool("Bash", command=_as_command(name, **arguments))


def _codex(asked, name, **arguments):
    if name == "write_file":
        lines = "".join(f"+{line}\n" for line in arguments["content"].splitlines())
        patch = f"*** Begin Patch\n*** Add File: {arguments['path']}\n{lines}*** End Patch\n"
        return Tool("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")
    command = {"cmd": _as_command(name, **arguments)}
    if "exec_command" in _tools(asked):
        return Tool("exec_command", command)
    return Tool("exec", f"text((await tools.exec_command({json.dumps(command)})).output)")


def _opencode(asked, name, path="", **arguments):
    match name:
        case "read_file":
            return tool("read", filePath=f"/workspace/{path}")
        case "write_file":
            return tool("write", filePath=f"/workspace/{path}", content=arguments["content"])
        case "edit_file":
            return tool("edit", filePath=f"/workspace/{path}", oldString=arguments["old"], newString=arguments["new"])
    return tool("bash", command=_as_command(name, **arguments), description="A command")


DIALECTS = {"claude": _claude, "codex": _codex, "opencode": _opencode}
