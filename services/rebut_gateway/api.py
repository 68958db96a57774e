"""The HTTP API. A handler's name is its operation id, and its docstring is its description."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event

from rebut_gateway.filters import Wanted
from rebut_gateway.runs import Runs, readable_blobs
from rebut_gateway.settings import Gateway
from rebut_gateway.sign_ins import SignIns
from rebut_gateway.starting import start_command
from rebut_schemas.api import NewAnswer, NewApproval, NewBudget, NewFollowUp, NewRun, Problem
from rebut_schemas.base import Name
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, FollowUp, ResumeRun
from rebut_schemas.events import CloudEvent
from rebut_schemas.queries import ForgetPriors, ListPriors, PriorPage, RunPage, SpendReport
from rebut_schemas.run import Run
from rebut_shared.bus import Bus
from rebut_shared.errors import Outage

Position = Annotated[int, Query(ge=0, le=10**9)]


def routes(runs: Runs, sign_ins: SignIns, gateway: Gateway) -> APIRouter:
    router = APIRouter(
        prefix="/api",
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # only describes what the guard enforces
        responses={"4XX": {"model": Problem}, 503: {"model": Problem}},
    )
    for part in (reading(runs, sign_ins), steering(runs, gateway), spending(runs), priors(runs.bus)):
        router.include_router(part)
    return router


async def server_sent(
    pages: AsyncGenerator[list[CloudEvent], None], follow: bool, is_let_in: Callable[[], Awaitable[bool]]
) -> AsyncIterator[bytes]:
    """Formats events for the stream. An outage or a sign-out ends it, and the next try gets the status code."""
    async with aclosing(pages):
        with suppress(Outage):
            async for events in pages:
                if (not events and not follow) or (events and not await is_let_in()):
                    return
                sent = (format_sse_event(data_str=event.model_dump_json(), id=str(event.sequence)) for event in events)
                yield b"".join(sent) or KEEPALIVE_COMMENT


def reading(runs: Runs, sign_ins: SignIns) -> APIRouter:
    router = APIRouter(prefix="/runs", tags=["runs"])

    @router.get("")
    async def list_runs(
        wanted: Wanted, offset: Position = 0, limit: Annotated[int, Query(ge=1, le=200)] = 50
    ) -> RunPage:
        """Newest first. `nextOffset` leads to the next page."""
        return await runs.page(wanted, offset, limit)

    @router.get("/{run}")
    async def get_run(run: Name) -> Run:
        """The same document as `rebut show --json`."""
        return await runs.get(run)

    @router.get("/{run}/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
    async def stream_events(
        request: Request,
        run: Name,
        after: Position = 0,
        follow: bool = True,
        last_event_id: Annotated[int | None, Header(ge=0, le=10**9)] = None,
    ) -> Response:
        """Each event's `id` is its sequence number, and its `data` a CloudEvent. `Last-Event-ID` wins over `after`."""
        await runs.get(run)
        pages = runs.follow(run, after if last_event_id is None else last_event_id)
        stream = server_sent(pages, follow, partial(sign_ins.lets_in, request))
        return EventSourceResponse(stream, headers={"X-Accel-Buffering": "no"})

    @router.get("/{run}/diff", response_class=PlainTextResponse)
    async def get_diff(run: Name) -> Response:
        """From the base to the latest commit that the verifier saw. Empty before that."""
        diff = (await runs.get(run)).diff
        return PlainTextResponse(await runs.read(diff) if diff else b"")

    @router.get("/{run}/blobs/{sha256}", response_class=PlainTextResponse)
    async def get_blob(run: Name, sha256: str) -> Response:
        """One of the run's logs, its whole issue, or its pull request's text or evidence."""
        for blob in readable_blobs(await runs.get(run)):
            if blob.sha256 == sha256:
                return PlainTextResponse(await runs.read(blob))
        raise HTTPException(404, f"Run {run} has no such log or text.")

    return router


def steering(runs: Runs, gateway: Gateway) -> APIRouter:
    router = APIRouter(prefix="/runs", tags=["runs"])

    @router.post("", status_code=201)
    async def start_run(new: NewRun, response: Response) -> Run:
        """The run can be read by the time of the answer."""
        run = await runs.start(await start_command(new, gateway.repositories, runs.bus.blobs))
        response.headers["Location"] = f"/api/runs/{run.run}"
        return run

    @router.post("/{run}/answer", status_code=202)
    async def answer_run(run: Name, answer: NewAnswer) -> Run:
        """Answers a waiting run's questions, says what should change, or guides a run that asks nothing."""
        if not answer.text.strip():
            raise HTTPException(422, "The answer is empty.")
        command = AnswerRun(run=run, author=answer.author, text=answer.text, to=answer.to)
        return await runs.steer(await runs.get(run), command)

    @router.post("/{run}/approve", status_code=202)
    async def approve_run(run: Name, approval: NewApproval | None = None) -> Run:
        """Approves what the run waits at: its spec, or the hazards in its change."""
        approval = approval or NewApproval()
        command = ApproveRun(run=run, author=approval.author, **approval.model_dump(exclude={"name"}))
        return await runs.steer(await runs.get(run), command)

    @router.post("/{run}/resume", status_code=202)
    async def resume_run(run: Name, budget: NewBudget | None = None) -> Run:
        """Goes on with a run that failed, or that stopped at its budget or an outage."""
        return await runs.steer(await runs.get(run), ResumeRun(run=run, more=(budget or NewBudget()).more))

    @router.post("/{run}/follow-up", status_code=202)
    async def follow_up_run(run: Name, request: NewFollowUp) -> Run:
        """Asks a delivered run for one more debated, verified commit on its branch."""
        if not request.text.strip():
            raise HTTPException(422, "The request is empty.")
        return await runs.steer(await runs.get(run), FollowUp(run=run, direct=True, **dict(request)))

    @router.post("/{run}/cancel", status_code=202)
    async def cancel_run(run: Name) -> Run:
        """Stops the run's workers. Nothing more is pushed."""
        return await runs.steer(await runs.get(run), CancelRun(run=run))

    return router


def spending(runs: Runs) -> APIRouter:
    router = APIRouter(prefix="/spend", tags=["runs"])

    @router.get("")
    async def sum_spend(wanted: Wanted) -> SpendReport:
        """What the runs that fit have spent. With `model`, only what they spent on that one."""
        return await runs.spend(wanted)

    return router


def priors(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/priors", tags=["priors"])

    @router.get("")
    async def list_priors(repo: str | None = None) -> PriorPage:
        """The lessons of one repository, or of all."""
        return await bus.ask("priors", ListPriors(repo=repo), PriorPage)

    @router.delete("")
    async def forget_priors(
        repo: str, prior: Annotated[str | None, Query(alias="id", min_length=1)] = None
    ) -> PriorPage:
        """Forgets one prior, or all of a repository's. Returns those that were forgotten."""
        return await bus.ask("priors", ForgetPriors(repo=repo, id=prior), PriorPage)

    return router
