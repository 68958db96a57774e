"""Renders a turn's opening prompt from `prompts/`. What most requests share comes first, for providers' caches."""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from pydantic_core import to_jsonable_python

from rebut_schemas.evidence import TestFailure
from rebut_schemas.work import TakeTurn
from rebut_shared.wording import clip, listed, shorten_middle
from rebut_specialist.conversation import Conversation
from rebut_specialist.recording import dump_yaml
from rebut_specialist.replies import in_short, reply_schema, reply_tool, unusable_fields
from rebut_specialist.tools.failures import digest
from rebut_specialist.tools.toolbox import Toolbox

FENCE_TAG = re.compile(r"<(?=\s*/?\s*untrusted)", re.IGNORECASE)


def _fenced(text: str, source: str) -> str:
    return f'<untrusted source="{source}">\n{FENCE_TAG.sub("&lt;", text.strip())}\n</untrusted>\n'


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _failures(failures: Sequence[TestFailure], diff: str = "") -> str:
    """Runners echo a failing test's source, which the diff may show already."""
    added = {line[1:].strip() for line in diff.split("\n") if line.startswith("+")}

    def news(message: str) -> str:
        lines = (line for line in message.split("\n") if line.strip("^~_ "))
        return "\n".join(line for line in lines if line[0] != " " or line.strip() not in added)

    return digest([(failure.test, news(failure.message)) for failure in failures])


def _as_yaml(value: object, *hidden: str) -> str:
    def pruned(data: Any) -> Any:
        if isinstance(data, dict):
            return {key: pruned(item) for key, item in data.items() if key not in hidden and item not in ("", [], None)}
        return [pruned(item) for item in data] if isinstance(data, list) else data

    data = pruned(to_jsonable_python(value, by_alias=True))
    return dump_yaml(data, width=10_000).rstrip() if data else ""


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("prompts")),
        bytecode_cache=FileSystemBytecodeCache(),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.filters |= {
        "fenced": _fenced,
        "clip": clip,
        "ends": shorten_middle,
        "some": listed,
        "quoted": _quoted,
        "as_yaml": _as_yaml,
        "failures": _failures,
    }
    return templates


def render(name: str, **facts: object) -> str:
    return _templates().get_template(f"{name}.md").render(facts)


def opening(request: TakeTurn, toolbox: Toolbox) -> Conversation:
    working_copy, schema = toolbox.working_copy, reply_schema(request.task, *unusable_fields(request.brief))
    facts = {
        "request": request,
        "brief": request.brief,
        "role": working_copy.role,
        "guide": working_copy.guide,
        "skills": working_copy.guide.skills_of(working_copy.role),
        "checks": {name: command for name, (command, _) in working_copy.project.checks.items()},
        "lent": working_copy.lent,
        "has_test_proofs": bool(working_copy.proofs),
        "logs": toolbox.documents.logs,
        "schema": in_short(schema),
        "may_settle": "settled" in schema["properties"],
        "shown": toolbox.shown,
    }
    parts = [working_copy.masks.hide(render(name, **facts).strip()) for name in ("system", "context", "instructions")]
    system, context, instructions = (part.replace("</untrusted>\n\n\n", "</untrusted>\n\n") for part in parts)
    tools = toolbox.specs if working_copy.role.writes == "nothing" else [*toolbox.specs, reply_tool(schema)]
    return Conversation(tools, system, context.encode(errors="replace").decode(), instructions, schema)
