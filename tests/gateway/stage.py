"""The gateway with the real orchestrator and priors, on a real bus. The workers' results are scripted."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from rebut_gateway.app import serve
from rebut_gateway.settings import GatewaySettings
from rebut_orchestrator import app as orchestrator
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_priors import app as priors
from rebut_priors.memory import Memory
from rebut_priors.settings import PriorsSettings
from rebut_schemas import results, subjects, work
from rebut_schemas.budget import Usage
from rebut_schemas.replies import SpecDraft
from rebut_schemas.workspace import Workspace
from rebut_shared.bus import Bus
from rebut_shared.store.sqlite import SqliteStore
from tests.gateway.records import SPEC

TOKEN = "a-token-for-the-tests"
SECRET = "a-webhook-secret"
REPO = "https://github.com/acme/shop"
QUESTION = "Is the rest kept as credit?"
LATER_ROLES = ("test-engineer", "implementer", "technical-writer", "visualization-specialist", "juror")
WORKSPACE = Workspace(commit="1" * 40, base="1" * 40, snapshot=[])


async def scripted(request):
    """An issue that says `unclear` brings a question. No run gets past its spec."""
    match request:
        case work.TakeSnapshot():
            return results.SnapshotTaken(workspace=WORKSPACE, base_branch="main")
        case work.PackHistory():
            return results.HistoryPacked()
        case work.RunBaseline():
            return results.BaselineRan(test_command="pytest", detected="pytest", passed=1, failed=0)
        case work.ListSeats():
            return results.SeatsListed(seats=[])
        case work.TakeTurn(role="requirements-synthesizer", brief=brief):
            spec = SPEC | {"openQuestions": [QUESTION] if "unclear" in brief.issue.text and not brief.guidance else []}
            reply = SpecDraft(summary="Drafted.", spec=spec, complexity="simple", complexity_reason="One function.")
            return results.Replied(reply=reply, model="openai:mock", usage=Usage(calls=1, input_tokens=900))
    return results.Done()


@dataclass
class Stage:
    url: str
    client: httpx.AsyncClient
    bus: Bus
    memory: Memory

    async def start(self, text="Fix it.", **fields):
        response = await self.client.post("/api/runs", json={"repo": REPO, "text": text, **fields})
        assert response.status_code == 201, response.text
        return response.json()["run"]

    async def waiting(self, text="It is unclear.", **fields):
        name = await self.start(text, **fields)
        async with asyncio.timeout(60), self.client.stream("GET", f"/api/runs/{name}/events") as events:
            await anext(line async for line in events.aiter_lines() if "rebut.run-escalated" in line)
            while (await self.read(name))["pending"]:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return name

    async def read(self, name):
        return (await self.client.get(f"/api/runs/{name}")).json()


def settings(**gateway):
    secrets = dict.fromkeys(("github_secret", "gitlab_secret", "gitea_secret"), SECRET)
    return GatewaySettings(gateway={"port": 0, "tokens": [TOKEN], "repositories": [REPO], **secrets, **gateway})


def client_for(url):
    return httpx.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=30, verify=False)


@asynccontextmanager
async def staged(bus, folder, workers=scripted, **gateway):
    runs, lessons = SqliteStore(folder / "runs.db"), SqliteStore(folder / "priors.db")
    orchestrator.attach(bus, OrchestratorSettings(), runs)
    priors.attach(bus, PriorsSettings(), lessons)
    bus.work("delivery", work.DeliveryRequest, workers)
    bus.work("context", work.ResolveReferences, workers)
    bus.work("verifier", work.VerifierRequest, workers)
    for role in (subjects.TEAM, "requirements-synthesizer", *(() if workers is scripted else LATER_ROLES)):
        bus.work("specialist", work.SpecialistRequest, workers, role=role)
    async with bus, serve(bus, settings(**gateway)) as url, client_for(url) as client:
        yield Stage(url, client, bus, Memory(lessons))
    await runs.close()
    await lessons.close()
