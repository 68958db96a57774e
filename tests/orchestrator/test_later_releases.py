"""An orchestrator beside a newer one, which has written what this one cannot read."""

import json

import pytest

from rebut_orchestrator.dispatcher import Dispatcher
from rebut_orchestrator.log import RunLog
from rebut_orchestrator.settings import OrchestratorSettings
from rebut_schemas.commands import CancelRun, StartRun
from rebut_schemas.issue import Issue
from rebut_schemas.workspace import Source
from rebut_shared.releases import LaterRelease
from rebut_shared.store.sqlite import SqliteStore


class Outbox(list):
    async def send(self, subject, message, _):
        self.append(message)


@pytest.mark.parametrize(
    "later",
    [
        {"events": [{"type": "role-rested"}]},
        {"events": [{"type": "routed", "complexity": "epic", "reason": ""}]},
        {"events": [{"type": "stage-entered", "phase": "spec", "stage": "daydream", "round": 1}]},
        {"events": [{"type": "work-requested", "work": {"id": "new-9", "service": "verifier", "kind": "fuzz"}}]},
        {"events": [], "schemaVersion": 2},
        {"events": "of another shape", "schemaVersion": 2},
    ],
)
async def test_a_run_that_it_cannot_read_is_left_as_it_is_and_the_others_go_on(tmp_path, later):
    store, sent = SqliteStore(tmp_path / "runs.db"), Outbox()
    dispatcher = Dispatcher(sent, RunLog(store), OrchestratorSettings(), bool)
    for run in ("old", "new"):
        start = StartRun(id="start", run=run, issue=Issue(title="t", text="t"), source=Source(location="/repo"))
        await dispatcher.receive("gateway", start)
    step = {"run": "new", "sequence": 2, "input": "later", "time": "2030-01-01T00:00:00Z"}
    await store.append("new", 2, json.dumps(step | later))
    sent.clear()

    with pytest.raises(LaterRelease, match="Run new was written by a later release"):
        await dispatcher.receive("gateway", CancelRun(id="cancel", run="new"))
    await dispatcher.sweep()

    assert len(await store.read("new")) == 2
    assert {request.run for request in sent} == {"old"}
    await store.close()
