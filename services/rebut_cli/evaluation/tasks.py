"""The tasks file: one JSON object a line, in Rebut's own form or as a SWE-bench instance."""

from collections import Counter
from pathlib import Path
from typing import Any, Self

from pydantic import AliasChoices, Field, Json, model_validator

from rebut_cli.terminal.inputs import checking
from rebut_schemas.base import Model
from rebut_shared.errors import RebutError
from rebut_shared.keys import SLIP, closest


def _named(*names: str, **options: Any) -> Any:
    return Field(validation_alias=AliasChoices(*names), **options)


TestIds = list[str] | Json[list[str]]
"""SWE-bench keeps its lists as JSON inside a string."""


class Task(Model):
    id: str = _named("id", "instance_id", pattern=r"^\w[\w.-]*$", max_length=128)
    repo: str = Field(pattern=r"^[^-]")
    """A folder (from the tasks file's), a git address, or OWNER/NAME on GitHub."""
    base: str = _named("base", "base_commit", pattern=r"^[^-+:][^:]*$")
    issue: str = _named("issue", "problem_statement", pattern=r"\S")
    hidden_tests: dict[str, str] = {}
    regression_tests: dict[str, str] = {}
    """Hidden files whose tests pass on the base, and must go on passing."""
    test_patch: str = ""
    fail_to_pass: TestIds = _named("failToPass", "FAIL_TO_PASS", default=[])
    pass_to_pass: TestIds = _named("passToPass", "PASS_TO_PASS", default=[])
    setup: str | None = None
    test: str | None = None

    @model_validator(mode="before")
    @classmethod
    def has_no_stray_key(cls, written: Any) -> Any:
        """Data sets add columns of their own to a SWE-bench instance, so there only a misspelling is refused."""
        if not isinstance(written, dict):
            return written
        known = [
            key
            for name, field in cls.model_fields.items()
            for key in (*getattr(field.validation_alias, "choices", [field.alias]), name)
        ]
        for key in (key for key in written if key not in known):
            if "instance_id" not in written or closest(key, known, SLIP):
                meant = closest(key, known)
                raise ValueError(f"{key!r} is not a known key" + (f" (did you mean {meant}?)" if meant else ""))
        return written

    @model_validator(mode="after")
    def has_hidden_tests(self) -> Self:
        if not (self.hidden_tests or self.test_patch):
            raise ValueError("give `hiddenTests` or `testPatch`")
        if shared := self.hidden_tests.keys() & self.regression_tests.keys():
            raise ValueError(f"{min(shared)} is among both `hiddenTests` and `regressionTests`")
        return self


def read_tasks(path: Path) -> list[Task]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise RebutError(f"Cannot read {path}: {error}.", "It must be JSON Lines, saved as UTF-8.") from error
    tasks = []
    for number, line in enumerate(lines, 1):
        with checking(f"{path}, line {number},", "Write one task a line, as a JSON object."):
            tasks += [Task.model_validate_json(line)] if line.strip() else []
    if not tasks:
        raise RebutError(f"{path} holds no task.", "Write one JSON object a line.")
    name, times = Counter(task.id for task in tasks).most_common(1)[0]
    if times > 1:
        raise RebutError(f"{path} has {times} tasks named {name}.", "Give each its own id.")
    return tasks
