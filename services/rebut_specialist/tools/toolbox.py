"""The tools of one turn: which a role is offered, and how a call is carried out."""

import re
from functools import cache

from opentelemetry import trace
from pydantic import ValidationError

from rebut_repo.project import SetupFailed
from rebut_repo.project.environment import is_lock_file
from rebut_repo.sandbox import ServiceFailed
from rebut_schemas.replies import Task
from rebut_shared.disk import is_no_space
from rebut_shared.settings import explain
from rebut_specialist.conversation import Call, ToolSpec
from rebut_specialist.documents import Documents
from rebut_specialist.tools.base import Tool, ToolError
from rebut_specialist.tools.commands import RunCommand, RunTests, UpdateLockFiles
from rebut_specialist.tools.excerpts import Excerpts
from rebut_specialist.tools.reading import ListFiles, LoadSkill, ReadDiff, ReadDocument, ReadFile, Search
from rebut_specialist.tools.writing import DeleteFile, EditFile, WriteFile
from rebut_specialist.turn.diary import UNFINISHED, Diary
from rebut_specialist.turn.working_copy import WorkingCopy

READING: list[type[Tool]] = [ListFiles, Search, ReadFile, ReadDiff, ReadDocument, LoadSkill, RunCommand, RunTests]
WRITING: list[type[Tool]] = [WriteFile, EditFile, DeleteFile]
PRINTS = (RunCommand, RunTests, UpdateLockFiles, Search)
EXPLORES = ("repair-recipe", "research", "draft-spec")
ONLY_READS = ("describe", "map")
UNSAID = {"title", "default", "minimum", "maximum", "minLength", "maxLength", "pattern"}
"""Every call pays for the tools' schemas. A bound that is seldom met is told when it is."""

tracer = trace.get_tracer("rebut.specialist")


@cache
def _describe(tool: type[Tool], *without: str) -> ToolSpec:
    schema = tool.model_json_schema()
    del schema["additionalProperties"]
    schema["properties"] = {
        name: {key: value for key, value in field.items() if key not in UNSAID}
        for name, field in schema["properties"].items()
        if name not in without
    }
    name = re.sub(r"\B[A-Z]", r"_\g<0>", schema.pop("title")).lower()
    return ToolSpec(name, " ".join(schema.pop("description").split()), schema)


class Toolbox:
    def __init__(self, task: Task, working_copy: WorkingCopy, documents: Documents, shown: Excerpts) -> None:
        self.working_copy, self.documents, self.shown = working_copy, documents, shown
        self.diary = Diary([*shown.files, *(shown.changed if shown.diff else [])])
        role, guide = working_copy.role, working_copy.guide
        writes, runs = role.writes != "nothing", task not in ONLY_READS
        allowed = READING + (WRITING if writes or task.startswith("challenge-") else [])
        if writes and any(map(is_lock_file, working_copy.project.files)):
            allowed.append(UpdateLockFiles)
        self._tools = {_describe(tool).name: tool for tool in allowed}

        has_tests_to_run = writes or task in ("challenge-tests", "challenge-code", "mediate")
        is_useful: dict[type[Tool], object] = {
            ListFiles: task in EXPLORES,
            ReadDiff: shown.changed and not shown.diff,
            ReadDocument: runs or documents.ids,
            LoadSkill: guide.skills_of(role),
            RunCommand: runs,
            RunTests: has_tests_to_run,
            EditFile: writes or task == "challenge-code",
            DeleteFile: writes,
        }
        same_as_base = () if shown.changed or role.writes in ("source", "anything") else ("base", "side")
        self.specs = [_describe(tool, *same_as_base) for tool in allowed if is_useful.get(tool, True)]
        """The tools that the model is told of: those that it may use, less those for which this turn has no use."""
        self.succeeded = False
        """Whether the latest call did, so that its output holds no news."""

    async def use(self, call: Call) -> str:
        """Returns the tool's output, or the error if the model made a mistake. Any other failure ends the turn."""
        self.succeeded = False
        action = self.diary.note(call.name, call.arguments)
        action.output = UNFINISHED
        output = await self._use(call)
        action.output = output if self._tools.get(call.name) in PRINTS or output.startswith("Error: ") else ""
        return output

    async def _use(self, call: Call) -> str:
        if call.name not in self._tools:
            return f"Error: your role has no such tool. It has {', '.join(spec.name for spec in self.specs)}."
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id,
        }
        with tracer.start_as_current_span(f"execute_tool {call.name}", attributes=attributes):
            try:
                given = {name: value for name, value in call.arguments.items() if value is not None}
                tool = self._tools[call.name].model_validate(given)
                output, self.succeeded = await tool.use(self.working_copy, self.documents), tool.succeeded
            except ValidationError as error:
                output = f"Error: bad arguments: {explain(error)[:1000]}."
            except ToolError as error:
                output = f"Error: {str(error)[:2000]}"
            except SetupFailed as failure:
                output = f"Error: the project cannot be set up, so nothing was run. {failure.cause}"
            except ServiceFailed as failure:  # it started on the base, so this role's edits may be the cause
                output = f"Error: nothing was run. {failure.cause}"
            except OSError as error:  # its own text would name a folder of this machine
                if is_no_space(error):
                    raise
                output = f"Error: {error.strerror}."
        output = self.working_copy.masks.hide(output)  # a tool that cuts its output has done so before the cut
        return output.encode(errors="replace").decode().replace("\0", "\\0") or "(empty)"
