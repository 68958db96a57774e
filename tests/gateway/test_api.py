import asyncio
import json

import pytest

from rebut_gateway.app import serve
from rebut_gateway.runs import readable_blobs
from rebut_orchestrator.dispatcher import Dispatcher
from rebut_orchestrator.log import RunLog
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_schemas.commands import CancelRun
from rebut_shared.errors import RebutError
from rebut_shared.store.sqlite import SqliteStore
from tests.gateway.records import SPEC, record
from tests.gateway.stage import QUESTION, REPO, client_for, settings


async def events_of(response):
    async for line in response.aiter_lines():
        if line.startswith("data: "):
            yield json.loads(line.removeprefix("data: "))


async def test_a_started_run_can_be_read_and_listed_in_pages(stage):
    started = await stage.client.post(
        "/api/runs", json={"repo": REPO, "text": "\ufeff# Größe\r\n\r\n合計", "run": "one"}
    )
    run = (await stage.client.get(started.headers["location"])).json()
    assert (started.status_code, run["title"], run["issue"]["text"]) == (201, "Größe", "# Größe\n\n合計")
    assert (await stage.client.post("/api/runs", json={"repo": REPO, "text": "x", "run": "one"})).status_code == 409

    second = await stage.waiting()
    first_page = (await stage.client.get("/api/runs?limit=1")).json()
    last_page = (await stage.client.get(f"/api/runs?limit=1&offset={first_page['nextOffset']}")).json()
    assert [run["run"] for run in first_page["runs"] + last_page["runs"]] == [second, "one"]
    assert last_page["nextOffset"] is None
    assert [run["run"] for run in (await stage.client.get("/api/runs?status=waiting")).json()["runs"]] == [second]


async def test_commands_take_effect_before_the_answer_or_get_409(stage):
    name = await stage.waiting()
    path = f"/api/runs/{name}"
    assert (await stage.read(name))["stop"]["questions"] == [QUESTION]
    for unfit in ("approve", "resume"):
        assert (await stage.client.post(f"{path}/{unfit}")).status_code == 409

    early, blank = [await stage.client.post(f"{path}/follow-up", json={"text": text}) for text in ("More.", " ")]
    assert (early.status_code, blank.status_code) == (409, 422)
    assert "has delivered nothing to follow up (waiting). Reply with" in early.json()["detail"]

    answered = await stage.client.post(f"{path}/answer", json={"text": "No."})
    assert (answered.status_code, answered.json()["status"]) == (202, "running")
    assert answered.json()["guidance"][0]["text"].endswith("No.")

    assert (await stage.client.post(f"{path}/cancel")).json()["status"] == "cancelled"
    late = await stage.client.post(f"{path}/answer", json={"text": "Yes."})
    assert late.status_code == 409
    assert "has ended" in late.json()["detail"]


async def test_of_answers_that_race_one_is_taken_and_the_others_are_told(stage):
    name = await stage.waiting()
    bodies = [{"text": f"Answer {number}.", "to": 1} for number in range(4)]
    replies = await asyncio.gather(*(stage.client.post(f"/api/runs/{name}/answer", json=body) for body in bodies))
    statuses, run = [reply.status_code for reply in replies], await stage.read(name)

    assert sorted(statuses) == [202, 409, 409, 409]
    assert [given["text"].split("\n")[-1] for given in run["guidance"]] == [bodies[statuses.index(202)]["text"]]
    assert run["refusals"], "none of them got as far as the orchestrator"


async def test_only_the_spec_that_was_read_is_approved_with_its_edits(stage):
    name = await stage.waiting("Fix it.", overrides={"approveSpec": True})
    for stale in ({"revision": 2}, {"hazards": []}):
        assert (await stage.client.post(f"/api/runs/{name}/approve", json=stale)).status_code == 409
    edited = {"revision": 1, "spec": SPEC | {"objective": "Edited."}}
    run = (await stage.client.post(f"/api/runs/{name}/approve", json=edited)).json()
    assert (run["phase"], run["specs"][-1]["objective"]) == ("build", "Edited.")


async def test_a_spent_budget_is_resumed_with_more(stage):
    name = await stage.waiting("Fix it.", overrides={"budget": {"tokens": 1}})
    assert (await stage.read(name))["stop"]["kind"] == "budget"
    resumed = await stage.client.post(f"/api/runs/{name}/resume", json={"more": {"tokens": 10**6}})
    assert resumed.json()["status"] == "running"


async def test_the_event_stream_resumes_and_follows_a_run_on_another_bus(stage, tmp_path):
    name = await stage.waiting()
    path, last = f"/api/runs/{name}/events", (await stage.read(name))["sequence"]
    stored = await stage.client.get(f"{path}?follow=false&after=1", headers={"Last-Event-ID": "3"})
    assert [event["sequence"] async for event in events_of(stored)] == list(range(4, last + 1))
    assert f"id: {last}\n" in stored.text

    class Elsewhere:
        async def send(self, *_): ...
        async def cancel(self, _): ...

    store = SqliteStore(tmp_path / "runs.db")
    async with stage.client.stream("GET", f"{path}?after={last - 1}") as response, asyncio.timeout(20):
        events = events_of(response)
        assert (await anext(events))["sequence"] == last
        await Dispatcher(Elsewhere(), RunLog(store), OrchestratorSettings(), bool).receive(
            "gateway", CancelRun(run=name)
        )
        event = await anext(events)
    await store.close()
    assert (event["sequence"], event["type"]) == (last + 1, "rebut.run-ended")


async def test_an_open_stream_ends_cleanly_when_the_gateway_stops(stage):
    name = await stage.waiting()
    async with serve(stage.bus, settings()) as url:
        client = client_for(url)
        response = await client.send(client.build_request("GET", f"/api/runs/{name}/events"), stream=True)
    assert b"run-escalated" in await response.aread()
    await client.aclose()


async def test_only_a_runs_own_blobs_are_served_and_only_as_text(stage):
    text = "<script>long</script>" * 2000
    name, other = await stage.start(text), await stage.start()
    whole = (await stage.read(name))["issue"]["whole"]["sha256"]
    served = await stage.client.get(f"/api/runs/{name}/blobs/{whole}")
    assert (served.text, served.headers["content-type"]) == (text, "text/plain; charset=utf-8")
    assert (await stage.client.get(f"/api/runs/{other}/blobs/{whole}")).status_code == 404
    assert (await stage.client.get(f"/api/runs/{name}/diff")).text == ""
    assert {blob.sha256[0] for blob in readable_blobs(record())} == set("bde")  # not "c", the Jira issue


async def test_priors_are_listed_and_forgotten(stage):
    await stage.memory.learn(record())
    first, *rest = (await stage.client.get("/api/priors")).json()["priors"]
    forgotten = await stage.client.delete("/api/priors", params={"repo": first["repo"], "id": first["id"]})
    assert forgotten.json()["priors"] == [first]
    assert (await stage.client.get("/api/priors", params={"repo": first["repo"]})).json()["priors"] == rest


async def test_bad_requests_get_a_cause(stage):
    async def post(content):
        response = await stage.client.post("/api/runs", content=content, headers={"Content-Type": "application/json"})
        return response.status_code, response.text

    for content, status, cause in [
        ("{", 422, "JSON"),
        ("[" * 100_000, 400, "parsing"),
        (json.dumps({"repo": REPO}), 422, "nothing to do"),
        (json.dumps({"repo": REPO, "text": "\ud800"}), 422, "nicode"),
        (json.dumps({"repo": REPO, "text": "x", "base": "--upload-pack=x"}), 422, "base"),
        (json.dumps({"repo": f"{REPO}-other", "text": "x"}), 403, "gateway.repositories"),
        (" " * (10 * 2**20 + 1), 413, "Too Large"),
    ]:
        got, text = await post(content)
        assert (got, cause in text) == (status, True), text
    for verb, body, detail in [
        ("answer", {"text": ""}, "The field text is empty."),
        ("answer", {}, "The field text is missing."),
        ("resume", {"more": {"tokens": -1}}, "The field more.tokens should be greater than or equal to 0."),
    ]:
        assert (await stage.client.post(f"/api/runs/nothing/{verb}", json=body)).json() == {"detail": detail}
    for path in ("nothing", "nothing/events", "nothing/diff"):
        assert (await stage.client.get(f"/api/runs/{path}")).json() == {"detail": "There is no run nothing."}
    assert (await stage.client.get("/api/runs")).json()["runs"] == []


async def test_a_missing_orchestrator_and_a_taken_port_are_named(bus):
    async with bus, serve(bus, settings()) as url, client_for(url) as client:
        for path in ("/api/runs", "/"):
            response = await client.get(path)
            assert (response.status_code, "orchestrator service does not answer" in response.text) == (503, True)
        with pytest.raises(RebutError, match="Cannot listen"):
            await serve(bus, settings(port=client.base_url.port)).__aenter__()
