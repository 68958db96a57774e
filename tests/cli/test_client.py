"""What every client does, whether Rebut runs in this process or on a server."""

import asyncio
import signal
from types import SimpleNamespace

import pytest
import structlog

from rebut_cli.client.connect import connect
from rebut_schemas.api import NewRun
from rebut_schemas.commands import AnswerRun, ApproveRun, CancelRun, Overrides, ResumeRun
from rebut_schemas.queries import ListPriors, ListRuns
from rebut_shared.errors import RebutError
from tests.support.cli import bring_up
from tests.support.tiny import ISSUE, draft, replay

# U+2028 ends a line for Python, but not in an event stream.
QUESTION = "May old results\u2028change?"


@pytest.fixture(autouse=True)
def _logging_as_a_new_program_has_it():
    before = structlog.get_config()
    structlog.reset_defaults()
    yield
    structlog.configure(**before)


@pytest.fixture(params=["local", "remote"])
def flags(request, rebut, repo, background, monkeypatch):
    """Points `connect` at one kind of Rebut. Its runs ask one question, and then end as explorations."""
    drafts = [[draft(openQuestions=[QUESTION])], [draft(kind="exploration", findings=["calc.py:2 adds."])]]
    model = replay(rebut.folder / "replies.yaml", {"requirements-synthesizer": drafts})
    user = SimpleNamespace(env={"REBUT_HOME": str(rebut.home)})
    if request.param == "remote":
        bring_up(background, repo, user, ("--model", model))
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    return {"model": model} if request.param == "local" else {}


async def followed(client, name, after=0):
    """The run where it stopped, and the events on its way."""
    updates = [update async for update in client.follow(name, after)]
    return updates[-1][0], [event for _, events in updates for event in events]


async def test_one_client_sees_two_runs_through_without_a_word_or_a_signal_handler(flags, repo, capfd):
    new = NewRun(repo=str(repo), title="Double", text=ISSUE, overrides=Overrides(debate=False))
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    async with connect(flags=flags) as client:
        started = await asyncio.gather(client.start(new), client.start(new))
        (first, events), (second, _) = [await followed(client, run.run) for run in started]
        assert (first.status, first.stop.questions, second.status) == ("waiting", [QUESTION], "waiting")
        assert [event.sequence for event in events] == list(range(1, len(events) + 1))
        assert [await client.is_driven(run) for run in started] == [True, True]

        with pytest.raises(RebutError, match="is not waiting for an approval"):
            await client.steer(first, ApproveRun(run=first.run))
        await client.resume(first, ResumeRun(run=first.run))
        assert (await client.get(first.run)).stop == first.stop

        await client.steer(first, AnswerRun(run=first.run, text="Yes."))
        await client.steer(second, CancelRun(run=second.run))
        ended, events = await followed(client, first.run, first.sequence)
        assert (ended.status, events[0].sequence) == ("unchanged", first.sequence + 1)
        assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers

    async with connect() as client:
        assert [run.run for run in (await client.page(ListRuns(status="cancelled"))).runs] == [second.run]
        assert (await client.page(ListRuns(limit=1))).next_offset == 1
        assert (await client.diff(ended), await client.priors(ListPriors(repo="other"))) == (b"", [])
        with pytest.raises(RebutError, match="no run nonesuch"):
            await client.get("nonesuch")
    assert capfd.readouterr().out == ""


async def test_a_server_takes_no_flags():
    with pytest.raises(RebutError, match="--challenger-model cannot apply"):
        async with connect("http://rebut.invalid", {"challenger_model": "codex"}):
            pass
