import pytest
from fastapi import HTTPException

from rebut_gateway.starting import reach, start_command
from rebut_schemas.api import NewRun
from rebut_shared.blobs import Blobs, FolderBucket

ALLOWED = ["https://github.com/acme", "https://*.corp.test:8443/git/team-*", "https://*.forge.test", "/srv/code/"]
LAB = "https://lab.corp.test:8443/git/team-a/sub/app"


@pytest.fixture
def start(tmp_path):
    return lambda **fields: start_command(NewRun(**fields), ALLOWED, Blobs(FolderBucket(tmp_path)))


@pytest.mark.parametrize(
    ("fields", "location", "forge"),
    [
        ({"repo": "https://github.com/Acme/shop.git/", "text": "x"}, "https://github.com/Acme/shop", "github"),
        ({"issue_url": "https://github.com/acme/shop/issues/7#note"}, "https://github.com/acme/shop", "github"),
        ({"issue_url": f"{LAB}/-/issues/7"}, LAB, "gitlab"),
        ({"issue_url": f"{LAB}/issues/7", "forge": "gitea"}, LAB, "gitea"),
        ({"mode": "review", "head": f"{LAB}/-/merge_requests/2"}, LAB, "gitlab"),
        ({"repo": "/srv/code/a/../b", "issue_url": "https://jira.test/browse/AB-1"}, "/srv/code/b", None),
    ],
)
async def test_the_source_is_worked_out(start, fields, location, forge):
    source = (await start(**fields)).source
    assert (source.location, source.forge) == (location, forge)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"repo": "https://github.com/acme-other/shop"}, 403),
        ({"repo": "https://other.test/x.forge.test/app"}, 403),
        ({"repo": "/srv/code/../secrets"}, 403),
        ({"repo": "/srv/code-other"}, 403),
        ({"repo": "/srv/code/a", "issue_url": "https://github.com/other/shop/issues/1"}, 403),
        ({"repo": "https://github.com/acme/shop", "head": "https://github.com/other/shop/pull/1"}, 403),
        ({"repo": "/srv/code/a", "issue_url": "https://github.com/other/shop/issues/1/browse/A-1"}, 422),
        ({"repo": "https://github.com/acme/../other/shop"}, 422),
        ({"repo": "https://github.com/acme/%2e%2e/other"}, 422),
        ({"repo": "https://user@lab.corp.test:8443/git/team-a"}, 422),
        ({"repo": "code"}, 422),
        ({"repo": LAB}, 422),
        ({"repo": "/srv/code/a", "mode": "review"}, 422),
        ({}, 422),
    ],
)
async def test_what_is_not_allowed_or_not_clear_is_refused(start, fields, status):
    with pytest.raises(HTTPException) as raised:
        await start(text="x", **fields)
    assert raised.value.status_code == status


def test_a_symlink_does_not_lead_out_of_an_allowed_folder(tmp_path):
    (tmp_path / "allowed").mkdir()
    (tmp_path / "allowed" / "link").symlink_to(tmp_path)
    with pytest.raises(HTTPException, match="403"):
        reach(str(tmp_path / "allowed" / "link"), [str(tmp_path / "allowed")])
