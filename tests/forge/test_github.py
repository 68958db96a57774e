"""What is particular to GitHub, and the API layer that all forges share."""

import asyncio
import json
import time

import pytest

from rebut_delivery import intake
from rebut_delivery.forges import registry
from rebut_delivery.forges.base import Thread
from rebut_delivery.forges.github import GitHub
from rebut_delivery.status import report_status
from rebut_schemas.issue import Issue
from rebut_shared.errors import Outage, RebutError
from tests.support.deliveries import Depot, run_record
from tests.support.forges import openapi
from tests.support.forges.fake import Reply

pytestmark = pytest.mark.forge
on_github = pytest.mark.parametrize("host", ["github"], indirect=True)


@pytest.fixture
async def repository(depot):
    async with registry.connect(depot.settings, registry.place_of(depot.settings, depot.source)) as repository:
        yield repository


@pytest.fixture
def waits(monkeypatch):
    seconds = []

    async def sleep(duration):
        seconds.append(duration)

    monkeypatch.setattr("rebut_delivery.forges.api.sleep", sleep)
    return seconds


def test_every_example_payload_is_read_or_ignored():
    read = {
        (name, payload.get("action"), type(found[1]).__name__)
        for name, payloads in openapi.webhook_examples().items()
        for payload in payloads
        if (found := GitHub.read_event(name, payload))
    }
    assert {each for each in read if each[2] != "ChecksFailed"} == {
        ("issues", "labeled", "Labelled"),
        ("issue_comment", "created", "Commented"),
        ("pull_request_review", "submitted", "Reviewed"),
        ("pull_request_review_comment", "created", "Reviewed"),
    }
    for name in ("check_run", "check_suite", "workflow_run"):
        assert GitHub.read_event(name, openapi.example(name, "completed", **{name: {"conclusion": "failure"}}))
        assert not GitHub.read_event(name, openapi.example(name, "completed", **{name: {"conclusion": "success"}}))


def test_the_description_rejects_what_github_would():
    with pytest.raises(Exception, match="'base' is a required property"):
        openapi.check_request("POST", "/repos/{owner}/{repo}/pulls", {}, {"head": "a"})
    with pytest.raises(Exception, match="is not of type 'integer'"):
        openapi.valid_reply("GET", "/repos/{owner}/{repo}/issues/{issue_number}", 200, {"number": "1"})


@on_github
async def test_an_app_renews_a_token_that_expires_during_the_run(host, tmp_path):
    depot = Depot(tmp_path, host.source, github={"url": host.server, "app_id": 77, "private_key": host.install_app()})
    run = await depot.built()
    assert len(host.valid_tokens) == 2
    host.expire_tokens()
    depot.before_push.append(host.expire_tokens)
    assert (await depot.deliver(run)).pull_request.url == f"{host.url}/pull/1"
    assert "rebut[bot]" in (await intake.check_rights(depot.settings, host.url))[0]


@on_github
async def test_a_workflow_finds_its_comment_without_knowing_its_own_name(host, depot):
    host.login = "github-actions[bot]"
    issue = Issue(title="Total", text="Wrong", url=f"{host.url}/issues/{host.open_issue('Total', 'Wrong')}")
    for sequence in (1, 2):
        await report_status(
            depot.settings, lambda _: asyncio.Lock(), run_record(source=host.source, issue=issue, sequence=sequence)
        )
    assert len(host.comments(1)) == 1


@on_github
async def test_rate_limits_are_waited_out_or_park_the_run(host, repository, waits):
    soon, later = ({"x_ratelimit_remaining": 0, "x_ratelimit_reset": int(time.time()) + wait} for wait in (100, 3000))
    host.faults += [Reply(429, retry_after=7), Reply(403, {"message": "A secondary rate limit"}), Reply(403, **soon)]
    await repository.project()
    assert waits == [7, 60, pytest.approx(95, abs=5)]
    host.faults.append(Reply(403, **later))
    with pytest.raises(Outage, match="limiting requests"):
        await repository.project()
    host.faults.append(Reply(403))
    with pytest.raises(RebutError, match=r"answered 403.*rebut doctor"):
        await repository.project()


@on_github
async def test_a_server_error_is_retried_unless_that_could_duplicate(host, repository):
    host.faults += [Reply(502)] * 2
    await repository.project()
    host.faults.append(Reply(502))
    with pytest.raises(Outage, match="502"):
        await repository.add_comment(Thread(host.open_issue("Total", "Wrong")), "Once")
    assert host.comments(1) == []


@on_github
async def test_the_token_does_not_follow_a_redirect_to_the_logs(host, repository):
    payload = json.loads(host.fail_check("a" * 40, "tests", "It broke").body)
    assert await repository.failed_checks(payload["check_run"]["head_sha"]) == {"tests": "It broke"}
    assert host.token not in str(host.log_requests)


@on_github
async def test_a_source_on_another_server_is_refused(host, depot):
    with pytest.raises(RebutError, match="not on the github server"):
        await depot.snapshot(location="http://127.0.0.1:1/acme/shop")
    url = f"{host.server}/acme/private/issues/1"
    with pytest.raises(RebutError, match="not an issue of"):
        await depot.snapshot(Issue(title=url, text="", url=url))
    assert not any("private" in url for _, url in host.requests)


@on_github
async def test_a_failed_clone_makes_the_run_wait_and_shows_no_token(host, depot, tmp_path):
    host.git_refuses = True
    with pytest.raises(Outage, match="`git fetch` failed") as raised:
        await depot.snapshot()
    [config] = (tmp_path / "cache").glob("mirrors/*/config")
    assert host.token not in f"{raised.value} {config.read_text()} {host.requests}"
    assert "Basic" not in config.read_text()


@on_github
@pytest.mark.parametrize(
    ("withheld", "failed"),
    [(["checks"], {"jenkins": "\n", "tests": "It broke"}), (["checks", "actions"], {"jenkins": "\n"})],
)
async def test_a_token_that_may_not_read_check_runs_still_learns_what_failed(host, repository, withheld, failed):
    host.withheld = withheld
    host.fail_check("a" * 40, "tests", "It broke")
    host.fail_check("b" * 40, "nightly", "Old news")
    host.record(host.checks, commit="a" * 40, name="lint", state="success", log="Clean")
    host.record(host.checks, commit="a" * 40, name="jenkins", state="failure", log=None)
    assert await repository.failed_checks("a" * 40) == failed


@on_github
async def test_a_remark_on_a_whole_file_names_no_line(host, repository):
    host.review(1, ["Split it."], on="file")
    host.review(1, ["Keep it."], on="removed line")
    assert [review.text for review in await repository.reviews(1)] == ["shop.py: Split it.", "shop.py:2: Keep it."]
