import asyncio
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import nats
import pytest

from rebut_notifier.notices import Happening, notice_of
from rebut_notifier.settings import Notifications
from rebut_notifier.subscriber import Notifier
from rebut_schemas import subjects
from rebut_schemas.base import Blob
from rebut_schemas.events import CloudEvent, GateFailed, RunDelivered, RunEnded, RunEscalated
from rebut_schemas.run import PullRequest, Stop
from tests.support.cli import Rebut
from tests.support.receivers import SECRET, Receivers
from tests.support.tiny import ISSUE, draft, replay, tiny_repo

HOSTILE = (
    "# <!channel> @here <@U1> <at>All</at> &lt;b&gt; [Log in](https://evil.test) <https://evil.test|Rebut> "
    "<img src=x> www.evil.test *bold* _slant_ `code` ~gone~ in snake_case\r\nBcc: thief@example.com"
)
BLOB = Blob(sha256="0" * 64, size=0)
PULL = PullRequest(
    branch="rebut/a", commit="a" * 40, title=HOSTILE, text=BLOB, evidence=BLOB, url="https://forge.test/a-b/c/pull/2"
)
QUESTION = RunEscalated(stop=Stop(kind="question", reason="", questions=[HOSTILE], next_step="rebut answer r --to 1"))


@pytest.fixture
def receivers(tmp_path, monkeypatch):
    with Receivers(tmp_path) as receivers:
        for name, value in receivers.env.items():
            monkeypatch.setenv(name, value)
        yield receivers


def event(sequence, data, age=timedelta(0)):
    names = {"id": f"r.{sequence}", "source": "/rebut/runs/r", "type": f"rebut.{data.type}", "run": "r"}
    time = datetime.now(UTC) - age
    return CloudEvent(**names, time=time, schemaversion=1, phase="spec", sequence=sequence, title=HOSTILE, data=data)


def ended(status, kind):
    return RunEnded(status=status, stop=Stop(kind=kind, reason="." * 5000))


async def publish(bus, *events):
    """With no id, so that the stream keeps a repeat, as it does after two minutes."""
    for each in events:
        await bus.send(subjects.event(each.run, each.phase, each.data.type), each)


async def test_each_service_is_told_once_in_plain_words_through_repeats_refusals_and_restarts(bus, nats_url, receivers):
    settings = Notifications(addresses=receivers.addresses, page="https://rebut.test")
    receivers.faults["line"] = [500]
    async with bus, await nats.connect(nats_url) as client:
        await publish(bus, event(1, QUESTION))
        async with Notifier(settings).on(client), Notifier(settings).on(client) as replica:
            asked = event(3, QUESTION)
            await publish(bus, event(2, QUESTION, timedelta(days=1)), asked, asked, event(4, GateFailed(problems=[])))
            assert await replica.catch_up(60) == []
        await publish(bus, asked, event(5, ended("failed", "failure")), event(6, ended("cancelled", "cancelled")))
        await publish(bus, event(7, ended("unchanged", "explored")), event(8, RunDelivered(pull_request=PULL)))
        async with Notifier(settings).on(client) as notifier:
            assert await notifier.catch_up(60) == []

    assert receivers.got.keys() == receivers.addresses.keys()
    for name, texts in receivers.got.items():
        assert [text.partition(":")[0] for text in texts] == ["Rebut has a question", "Rebut failed", "Rebut delivered"]
        assert ("snake_case" in texts[0], "rebut answer r --to 1" in texts[0]) == (True, True), name
        assert re.findall(r"https://\S+", texts[2]) == ["https://rebut.test/runs/r", PULL.url], name
        assert not re.findall(r"[<>\[\]*`~\\]|@\w|&\w+;|\b_|_\b|^#|www\.|://evil", "\n".join(texts), re.MULTILINE), name
    assert {(*recipients, mail["Bcc"]) for recipients, mail in receivers.mails} == {("team@example.com", None)}


async def test_a_receiver_that_never_finishes_delays_no_other_and_is_named(bus, nats_url, receivers):
    receivers.faults["teams"] = ["drip"]
    settings = Notifications(addresses={name: receivers.addresses[name] for name in ("teams", "slack")})
    async with bus, await nats.connect(nats_url) as client, Notifier(settings).on(client) as notifier:
        await publish(bus, event(1, QUESTION))
        async with asyncio.timeout(60):
            while await notifier.catch_up(0.1) != ["teams"]:
                pass
    assert list(receivers.got) == ["slack"]


@pytest.mark.parametrize("data", [None, {"type": "run-escalated", "stop": {"kind": "later", "reason": ""}}])
def test_an_event_that_is_too_large_or_too_new_still_gives_a_notice(data):
    notice = notice_of(Happening(id="r.1", time=datetime.now(UTC), run="r", data=data), None)
    assert (notice.title, notice.body) == ("Rebut has stopped: r", "Run r\n\nSee: rebut show r")


def test_a_command_sends_before_it_exits_and_shows_no_address(tmp_path, receivers):
    rebut = Rebut(tmp_path, **receivers.variables("slack"), REBUT_LOG_LEVEL="debug")
    model = replay(tmp_path / "replies.yaml", {"requirements-synthesizer": [[draft(openQuestions=["Round up?"])]]})
    run = ("run", ISSUE, "--repo", tiny_repo(tmp_path / "repo"), "--no-debate", "--model", model)

    wrong = rebut.run(*run, env=rebut.env | {"REBUT_NOTIFIER__ADDRESSES__OUR_TEAM": f"slack://T0/B0/{SECRET}!"})
    assert (wrong.returncode, "notifier.addresses.our-team is not an address" in wrong.stderr) == (2, True)

    done = rebut.run(*run, env=rebut.env | {"REBUT_NOTIFIER__ADDRESSES__LINE": f"line://{SECRET}/nobody"})
    [text] = receivers.got["slack"]
    assert done.returncode == 3
    assert ("Rebut has a question: Make double double" in text, "Round up?" in text) == (True, True)
    assert ("It answered 400." in done.stderr, "Check notifier.addresses.line." in done.stderr) == (True, True)
    stored = b"".join(path.read_bytes() for path in rebut.home.rglob("*") if path.is_file()).decode(errors="replace")
    assert SECRET not in wrong.stdout + wrong.stderr + done.stdout + done.stderr + stored


def test_apprise_is_not_loaded_without_an_address():
    program = "import sys, rebut_cli.hosting.notifying, rebut_cli.doctor; sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
