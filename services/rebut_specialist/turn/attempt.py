"""One role's part in a turn: ask its engine, check what comes back, and let it mend a bad answer a few times."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

import structlog
from opentelemetry import trace

from rebut_repo.workspaces import Workspaces
from rebut_schemas.objection import TestProof
from rebut_schemas.replies import Challenge, Reply, ReviewMap, Writeup
from rebut_schemas.results import Failed, Replied
from rebut_schemas.work import TakeTurn
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import Outage, RebutError
from rebut_shared.tasks import both
from rebut_specialist import prompts
from rebut_specialist.conversation import Call, ModelMessage, UserMessage
from rebut_specialist.documents import Documents, spec_images
from rebut_specialist.engines.base import Assignment
from rebut_specialist.engines.choice import Engines
from rebut_specialist.models.errors import SafetyRefusal
from rebut_specialist.recording import record
from rebut_specialist.replies import Unusable, read_reply
from rebut_specialist.repo_guide import RepoGuide
from rebut_specialist.tools import excerpts
from rebut_specialist.tools.toolbox import Toolbox
from rebut_specialist.turn import reply_checks, strays
from rebut_specialist.turn.meter import Meter, Note, Spent
from rebut_specialist.turn.working_copy import WorkingCopy, ignored_notice

REPAIRS = 3
MOST_FAULTS = 20
MEND = "Mend that. When you reply, give the whole of it, as one JSON object."

log = structlog.get_logger()
tracer = trace.get_tracer("rebut.specialist")


async def take_turn(
    request: TakeTurn, guide: RepoGuide, workspaces: Workspaces, engines: Engines, note: Note | None = None
) -> Replied | Failed:
    role = guide.role(request.role)
    chain = engines.chain(role.name, request.side, request.brief.phase)
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": role.name,
        "gen_ai.conversation.id": request.id,
    }
    with tracer.start_as_current_span(f"invoke_agent {role.name}", attributes=attributes) as span:
        async with AsyncExitStack() as stack:
            working_copy = WorkingCopy(request, role, guide, workspaces, stack)
            documents = Documents(request.brief, workspaces.blobs)
            shown = await excerpts.gather(request, working_copy, documents)
            toolbox = Toolbox(request.task, working_copy, documents, shown)
            conversation, meter = prompts.opening(request, toolbox), Meter(request.allowance, note)
            conversation.images = await spec_images(request.brief, workspaces.blobs)
            effort = engines.settings.effort(role.name, request.side, request.brief.phase)
            assignment = Assignment(request, conversation, working_copy, toolbox, meter, effort)
            if role.writes != "nothing":
                working_copy.prepare_ahead()
            outcome = await TurnAttempt(assignment, engines, chain).outcome()
        outcome.log = await toolbox.diary.store(workspaces.blobs)
        if isinstance(outcome, Failed):
            span.set_attribute("error.type", outcome.kind)
            span.set_status(trace.StatusCode.ERROR)
    if engines.settings.record:
        await _record(Path(str(engines.settings.record).replace("{run}", request.run)), assignment, outcome)
    return outcome


class TurnAttempt:
    def __init__(self, assignment: Assignment, engines: Engines, chain: list[str]) -> None:
        self.assignment = assignment
        self.engines = engines
        self.model, *self.fallbacks = chain
        self._doubted: set[str] = set()
        """The files that looked stray. A role that keeps one after being told knows better."""

    async def outcome(self) -> Replied | Failed:
        """A failure is charged like a reply, so it too says what was spent."""
        meter = self.assignment.meter
        try:
            async with asyncio.timeout(meter.allowance.seconds):
                reply, workspace = await self._until_valid()
            executed = self.assignment.working_copy.has_executed
            saw_images = self.assignment.conversation.takes_images.get(self.model, False)
            return Replied(
                reply=reply,
                workspace=workspace,
                model=self.model,
                usage=meter.usage,
                executed=executed,
                saw_images=saw_images,
            )
        except TimeoutError:
            seconds = meter.allowance.seconds or 0
            failure = Spent("seconds", seconds, seconds).as_outcome()
        except RebutError as error:
            failure = error.as_outcome()
        return failure.model_copy(update={"model": self.model, "usage": meter.usage})

    async def _until_valid(self) -> tuple[Reply, Workspace | None]:
        conversation, request = self.assignment.conversation, self.assignment.request
        for repairs in range(1 + REPAIRS):
            try:
                message = await self._answer()
                if not message.calls:  # one that came among calls is there already
                    conversation.messages.append(message)
                # A malformed reply needs only its schema. Prose may be thinking aloud, and keeps its tools once.
                conversation.must_reply = repairs > 0 or "{" in message.text
                reply = read_reply(request.task, message.text)
                conversation.must_reply = False
                result = await self._check(reply)
                return reply, result and await self.assignment.working_copy.workspaces.publish(result)
            except Unusable as unusable:
                fault = str(unusable)[:600]
                log.info("answer refused", role=request.role, fault=fault)
                conversation.messages.append(UserMessage(f"{unusable}\n{MEND}"))
        raise RebutError(
            f"{self.model} gave no valid reply as {request.role} in {1 + REPAIRS} tries. The last fault: {fault}",
            "Name a more capable model for this role, and resume the run.",
        )

    async def _answer(self) -> ModelMessage:
        while True:
            self.assignment.meter.model, self.assignment.last_resort = self.model, not self.fallbacks
            try:
                return await self.engines.answer(self.model, self.assignment)
            except (Outage, SafetyRefusal) as error:
                if not self.fallbacks:
                    raise
                self.model = self.fallbacks.pop(0)
                log.warning("falling back", cause=error.cause, to=self.model)

    async def _check(self, reply: Reply) -> Workspace | None:
        working_copy, files = self.assignment.working_copy, reply_checks.Files((), ())
        if isinstance(reply, Writeup | ReviewMap) or (isinstance(reply, Challenge) and reply.objections):
            changes = await working_copy.workspaces.changes(working_copy.workspace)
            proofs = [each.proof for each in reply.objections] if isinstance(reply, Challenge) else []
            present = await working_copy.files()
            paths = [proof.path for proof in proofs if isinstance(proof, TestProof) and proof.path in present]
            joined = await working_copy.workspaces.read_many(working_copy.workspace, paths) if paths else {}
            files = reply_checks.Files(present, {change.path for change in changes}, joined)
        faults = list(reply_checks.faults(self.assignment.request, reply, files))
        result, left_out = await both(working_copy.result(), working_copy.newly_ignored())
        if result:
            faults += [fault async for fault in working_copy.violations(result)]
        faults += [fault async for fault in working_copy.masks.faults(reply, result)]
        # A program with tools of its own has not been told. A file that nobody names is taken for build output.
        named = reply.model_dump_json() + self.assignment.request.brief.model_dump_json(include={"issue", "spec"})
        if ignored := [path for path in left_out if path in named]:
            faults.append(f"{ignored_notice(ignored)} Otherwise give the same reply again.")
        brief, activity = self.assignment.request.brief, self.assignment.toolbox.diary.activity
        suspects = await strays.find(working_copy, result, brief, activity) if result else []
        if new := [path for path in suspects if path not in self._doubted]:
            self._doubted.update(new)
            faults.append(strays.notice(new))
        if faults:
            raise Unusable("\n".join(faults[:MOST_FAULTS]))
        return result


async def _record(path: Path, assignment: Assignment, outcome: Replied | Failed) -> None:
    request = assignment.request
    answers = [message for message in assignment.conversation.messages if isinstance(message, ModelMessage)]
    if isinstance(outcome, Replied) and outcome.workspace and not any(said.calls for said in answers):
        # An engine with tools of its own shows only their result.
        answers = [ModelMessage("", await _as_calls(assignment.working_copy, outcome.workspace)), answers[-1]]
    try:
        await asyncio.to_thread(record, path, request.role, request.number, answers)
    except (OSError, RebutError) as error:  # the turn is paid for, and worth more than its recording
        log.error("could not record the turn", cause=str(error))


async def _as_calls(working_copy: WorkingCopy, result: Workspace) -> list[Call]:
    paths = [
        change.path for change in await working_copy.workspaces.changes(result, since=working_copy.workspace.commit)
    ]
    contents = await working_copy.workspaces.read_many(result, paths)
    return [
        Call(path, "write_file", {"path": path, "content": contents[path].decode("utf-8-sig", errors="replace")})
        if path in contents
        else Call(path, "delete_file", {"path": path})
        for path in paths
    ]
