"""What is particular to GitLab."""

import pytest

from rebut_cli.terminal.issue_reference import issue_address
from rebut_delivery import intake
from rebut_shared.errors import RebutError
from tests.forge.test_contract import commands

pytestmark = [pytest.mark.forge, pytest.mark.parametrize("host", ["gitlab"], indirect=True)]


@pytest.fixture
async def run(depot):
    return await depot.delivered(await depot.built(status="delivered"))


async def test_a_remark_on_a_file_or_an_image_is_followed_like_one_on_a_line(host, depot, run):
    events = [host.comment(1, f"On the {on}", kind="remark", on=on) for on in ("file", "image", "removed line")]
    assert [each.text for each in await commands(depot, events[-1], run)] == [
        "shop.py: On the file",
        "shop.py: On the image",
        "shop.py:2: On the removed line",
    ]
    issue, _ = await intake.read_thread(depot.settings, run.pull_request.url, depot.workspaces.blobs, is_pull=True)
    assert "shop.py: On the image" in issue.text


async def test_a_failed_merged_result_is_followed_up_once_and_only_at_the_tip(host, depot, run):
    event = host.fail_merged_result(1, "tests", "It broke")
    [failed] = await commands(depot, event, run)
    assert failed.id == f"ci-{run.pull_request.commit}"
    assert await depot.workspaces.blobs.get(failed.references[0].content) == b"It broke"

    host.push({"later.txt": "later"})
    [again] = await commands(depot, host.fail_merged_result(1, "tests", "It broke again"), run)
    assert again.id == failed.id
    host.push({"mended.txt": "mended"}, run.pull_request.branch)
    assert await commands(depot, event, run) == []


async def test_an_internal_note_gives_no_order(host, depot, run):
    """A webhook names such a note in a header, which a pipeline trigger drops."""
    assert await commands(depot, host.comment(1, "/rebut special-case the customer Acme", kind="internal"), run) == []


async def test_a_confidential_issue_is_not_read_by_its_number_and_starts_no_run(host, depot, monkeypatch):
    monkeypatch.setenv("REBUT_GITLAB__URL", depot.settings.gitlab.url)
    number = host.open_issue("Salaries", "They are wrong.")
    address = issue_address(f"#{number}", host.url)
    issue, _ = await intake.read_thread(depot.settings, address, depot.workspaces.blobs, is_pull=False)
    assert issue.title == "Salaries"
    assert await commands(depot, host.label(number))

    host.threads[number].confidential = True
    with pytest.raises(RebutError, match="is confidential"):
        await intake.read_thread(depot.settings, address, depot.workspaces.blobs, is_pull=False)
    assert await commands(depot, host.label(number)) == []
