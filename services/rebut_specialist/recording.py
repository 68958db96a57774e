"""A run's model replies as YAML, by role, then by the number of that role's turn. docs/models.md shows the format."""

import json
from pathlib import Path
from typing import Any, Self

import yaml
from filelock import FileLock
from pydantic import JsonValue, RootModel, ValidationError

from rebut_shared.errors import RebutError
from rebut_shared.files import write_atomically
from rebut_shared.settings import explain
from rebut_specialist.conversation import Call, ModelMessage

Action = dict[str, JsonValue]
"""`reply` with the reply, or a tool's name with its arguments."""

Step = Action | list[Action]


class BlockDumper(yaml.SafeDumper):
    """Writes text verbatim. Between quotes YAML doubles every apostrophe, which would falsify cited code."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if {"\n", "'"} & set(data) else None)


BlockDumper.add_representer(str, BlockDumper.represent_str)


def dump_yaml(data: object, width: int) -> str:
    return yaml.dump(data, Dumper=BlockDumper, sort_keys=False, allow_unicode=True, width=width)


class Recording(RootModel[dict[str, dict[int, list[Step]]]]):
    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
            return cls.model_validate(yaml.load(path.read_bytes(), loader) or {})
        except (OSError, yaml.YAMLError, ValidationError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else error
            raise RebutError(
                f"Cannot read the recording {path}: {cause}.", "It must be YAML: role, turn number, list of steps."
            ) from None

    def said(self, role: str, number: int, step: int) -> ModelMessage | None:
        steps = self.root.get(role, {}).get(number, [])
        if step > len(steps):
            return None
        recorded = steps[step - 1]
        actions = [
            pair for action in (recorded if isinstance(recorded, list) else [recorded]) for pair in action.items()
        ]
        match actions:
            case [("reply", reply)]:
                return ModelMessage(reply if isinstance(reply, str) else json.dumps(reply))
        calls = [
            Call(f"call_{step}_{index}", name, arguments if isinstance(arguments, dict) else {})
            for index, (name, arguments) in enumerate(actions)
        ]
        return ModelMessage("", calls)


def record(path: Path, role: str, number: int, answers: list[ModelMessage]) -> None:
    """Adds one turn, in place of an earlier attempt at it. Roles in other processes may be writing too."""
    with FileLock(path.with_name(f".{path.name}.lock")):
        turns = Recording.read(path).root if path.exists() else {}
        turns.setdefault(role, {})[number] = [_step(said) for said in answers]
        write_atomically(path, dump_yaml(turns, width=120).encode())


def _step(said: ModelMessage) -> Step:
    if said.calls:
        actions: list[Action] = [{call.name: call.arguments} for call in said.calls]
        return actions if len(actions) > 1 else actions[0]
    try:
        reply: Any = json.loads(said.text)
    except ValueError:
        reply = None
    return {"reply": reply if isinstance(reply, dict) else said.text}
