"""A deployed Rebut, through its gateway's HTTP API."""

import asyncio
from typing import Any, TypeVar

import httpx
from httpx_sse import EventSource, SSEError
from pydantic import SecretStr, ValidationError

from rebut_cli.client.base import Client, Steering
from rebut_schemas.api import NewAnswer, NewApproval, NewBudget, NewFollowUp, NewRun, Problem
from rebut_schemas.base import Blob, Model
from rebut_schemas.commands import AnswerRun, ApproveRun, FollowUp, ResumeRun
from rebut_schemas.events import CloudEvent
from rebut_schemas.prior import Prior
from rebut_schemas.queries import ForgetPriors, ListPriors, ListRuns, PriorPage, RunPage
from rebut_schemas.run import Run
from rebut_shared.errors import Outage, RebutError

Reply = TypeVar("Reply", bound=Model)

RETRY_SECONDS = (0.5, 1, 2, 4, 8, 15)
"""Following a run outlasts a gateway's restart."""


class RemoteClient(Client):
    def __init__(self, url: str, token: SecretStr | None) -> None:
        secret = token.get_secret_value().strip() if token else ""
        if not (secret and secret.isascii() and secret.isprintable()):
            raise RebutError(f"{url} needs a token, as one line of ASCII.", "Set REBUT_TOKEN to one of its tokens.")
        self._url, self._has_answered = url, False
        headers = {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"}
        self._http = httpx.AsyncClient(base_url=f"{url.rstrip('/')}/api", headers=headers, timeout=30)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def get(self, name: str) -> Run:
        return self._parse(Run, await self._read(f"/runs/{name}"))

    async def page(self, query: ListRuns) -> RunPage:
        reply = await self._read("/runs", **query.model_dump(mode="json", exclude={"type", "schema_version", "url"}))
        return self._parse(RunPage, reply)

    async def events(self, name: str, after: int) -> list[CloudEvent]:
        stream = EventSource(await self._read(f"/runs/{name}/events", after=after, follow=False))
        try:
            return [CloudEvent.model_validate_json(event.data) for event in stream.iter_sse() if event.data]
        except (SSEError, ValidationError) as error:
            raise self._unreadable() from error

    async def diff(self, run: Run) -> bytes:
        return (await self._read(f"/runs/{run.run}/diff")).content

    async def log(self, run: Run, blob: Blob) -> bytes:
        return (await self._read(f"/runs/{run.run}/blobs/{blob.sha256}")).content

    async def priors(self, query: ListPriors | ForgetPriors) -> list[Prior]:
        if isinstance(query, ForgetPriors):
            return self._parse(PriorPage, await self._send("DELETE", "/priors", repo=query.repo, id=query.id)).priors
        return self._parse(PriorPage, await self._read("/priors", repo=query.repo)).priors

    async def start(self, new: NewRun) -> Run:
        return self._parse(Run, await self._send("POST", "/runs", new))

    async def steer(self, run: Run, command: Steering) -> None:
        await super().steer(run, command)
        body: Model | None = None
        match command:
            case AnswerRun():
                body = NewAnswer(text=command.text, to=command.to)
            case ApproveRun():
                body = NewApproval(spec=command.spec, to=command.to, revision=command.revision, hazards=command.hazards)
            case ResumeRun():
                body = NewBudget(more=command.more)
            case FollowUp():
                body = NewFollowUp(text=command.text, more=command.more)
        await self._send("POST", f"/runs/{run.run}/{command.type.removesuffix('-run')}", body)

    async def _read(self, path: str, **query: Any) -> httpx.Response:
        for delay in RETRY_SECONDS if self._has_answered else ():
            try:
                return await self._send("GET", path, **query)
            except Outage:
                await asyncio.sleep(delay)
        return await self._send("GET", path, **query)

    async def _send(self, method: str, path: str, body: Model | None = None, **query: Any) -> httpx.Response:
        params = {name: value for name, value in query.items() if value is not None}
        try:
            content = body.model_dump_json() if body else None
            reply = await self._http.request(method, path, params=params, content=content)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = str(error) or type(error).__name__
            raise Outage(f"Cannot reach {self._url}: {cause}.", "Check the address, and that Rebut is up.") from error
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            raise RebutError(f"{self._url} refused the token.", "Set REBUT_TOKEN to one of its tokens.")
        if not reply.is_success:
            try:
                detail = Problem.model_validate_json(reply.content).detail
            except ValidationError:
                detail = f"{self._url} answered {reply.status_code} {reply.reason_phrase}. Check the address."
            raise (Outage if reply.is_server_error else RebutError)(detail)
        self._has_answered = True
        return reply

    def _parse(self, kind: type[Reply], reply: httpx.Response) -> Reply:
        try:
            return kind.model_validate_json(reply.content)
        except ValidationError as error:
            raise self._unreadable() from error

    def _unreadable(self) -> RebutError:
        next_step = "Check the address, or upgrade Rebut here."
        return RebutError(f"{self._url} gave an answer that this Rebut cannot read.", next_step)
