"""Orders in comments, on the GitLab fake, which needs no other program. tests/forge has what differs by forge."""

import asyncio

import pytest

from rebut_delivery import app
from rebut_delivery.status import report_status
from rebut_delivery.webhooks import commands_for
from rebut_schemas import subjects
from rebut_schemas.budget import Budget
from rebut_schemas.commands import Webhook
from rebut_schemas.issue import Issue
from rebut_schemas.queries import RunPage, RunsQuery
from rebut_schemas.run import Guidance, Refusal
from tests.support.deliveries import Depot, run_record
from tests.support.forges.gitlab import FakeGitLab


@pytest.fixture
def host(tmp_path):
    with FakeGitLab(tmp_path) as host:
        host.open_issue("Total", "Wrong")
        yield host


@pytest.fixture
def commands(host, tmp_path):
    depot = Depot(tmp_path, host.source, **host.settings)

    async def ask(webhook, *runs):
        async def find(_):
            return list(runs)

        return await commands_for(depot.settings, depot.workspaces.blobs, webhook, find)

    return ask


async def test_only_a_plain_order_at_the_start_of_a_comment_counts(host, commands):
    for comment, expected in {
        "/rebut approve": ["approve-run"],
        "/Rebut Approve.\r\nLooks right.": ["approve-run"],
        "/rebut answer:\nYes": ["answer-run"],
        "/rebut cancel": ["cancel-run"],
        "/rebut resume": ["resume-run"],
        "/rebut approve only if it is safe": [],
        "/rebut answer": [],
        "/rebut please": [],
        "/rebuttal approve": [],
        "> /rebut approve": [],
        "Never type /rebut cancel": [],
    }.items():
        assert [each.type for each in await commands(host.comment(1, comment), run_record())] == expected, comment


async def test_an_answer_or_approval_names_what_it_is_for(host, commands):
    for comment, expected in {
        "/rebut approve to=3": (3, None),
        "/rebut answer to=2\r\nYes": (2, "Yes"),
        "/rebut answer: To=0: Keep it short.": (0, "Keep it short."),
        "/rebut answer 2 decimals, to=1": (None, "2 decimals, to=1"),
    }.items():
        [command] = await commands(host.comment(1, comment), run_record())
        assert (command.to, getattr(command, "text", None)) == expected


async def test_a_refused_comment_gets_one_reply_and_unheard_guidance_is_called_late(host, tmp_path):
    refusal = Refusal(command="a", author="dana", reason="It now asks: @all\n/close", on_forge=True)
    run = run_record(
        source=host.source,
        issue=Issue(title="Total", text="Wrong", url=f"{host.url}/-/issues/1"),
        status="cancelled",
        guidance=[Guidance(author="dana", kind="guidance", text="Rename it.")],
        refusals=[refusal, Refusal(command="b", author="user", reason="From the page.")],
    )
    for _ in range(2):
        await report_status(Depot(tmp_path, host.source, **host.settings).settings, lambda _: asyncio.Lock(), run)

    status, reply = host.comments(1)
    assert "came too late, and no role has heard it: Rename it." in status
    assert "@dana, Rebut did not act on your comment. It now asks" in reply
    assert ("@all" in reply, "\n/close" in reply) == (False, False)


async def test_resume_takes_a_budget(host, commands):
    [resume] = await commands(host.comment(1, "/rebut resume dollars=2.50 tokens=20000000 minutes=3"), run_record())
    assert resume.more == Budget(tokens=20_000_000, dollars=2.5, seconds=180)


async def test_internal_and_system_notes_stay_out_of_the_issue(host, commands):
    host.comment(1, "The customer is Acme.", kind="internal")
    host.comment(1, "changed the description", kind="system")
    [start] = await commands(host.label(1))
    assert start.issue.text == "Total\n\nWrong"


@pytest.mark.parametrize("body", ["", "[]", '{"object_attributes": {"state": "opened"}}', "[" * 100_000], ids=len)
async def test_a_malformed_event_is_ignored(commands, body):
    assert await commands(Webhook(forge="gitlab", event="Issue Hook", body=body)) == []


async def test_an_answer_that_overtakes_its_label_waits_for_the_run(host, bus, tmp_path):
    runs, told, asked = [], asyncio.Queue(), asyncio.Event()

    async def list_runs(query):
        asked.set()
        return RunPage(runs=runs)

    async def take(sender, command):
        runs.append(run_record(run=command.run))
        await told.put(command)

    app.attach(bus, Depot(tmp_path, host.source, **host.settings).settings)
    bus.answer("orchestrator", RunsQuery, list_runs)
    bus.inbox(take)
    label, answer = host.label(1), host.comment(1, "/rebut answer Round up.")
    async with bus, asyncio.timeout(60):
        await bus.send(subjects.WEBHOOKS, answer)
        await asked.wait()
        await bus.send(subjects.WEBHOOKS, label)
        first, second = await told.get(), await told.get()
    assert (first.type, second.type, second.run) == ("start-run", "answer-run", first.run)
