"""What `rebut doctor` asks of a forge, on a real Gitea."""

import pytest

from rebut_cli.doctor import checkups
from rebut_shared.errors import RebutError
from tests.support.forges.gitea import BOT

pytestmark = pytest.mark.forge


@pytest.mark.parametrize("host", ["gitea"], indirect=True)
async def test_doctor_names_the_right_that_a_token_lacks(host, monkeypatch):
    monkeypatch.setenv("REBUT_GITEA__URL", host.server)
    monkeypatch.setenv("REBUT_GITEA__TOKEN", host.token)
    check = dict(checkups({}, None, host.url))["forges"]
    assert f"{host.url} can be worked on" in await check()

    for permission, words in (("write", "may not ask who can write"), ("read", "may not push")):
        host.call("PUT", f"/collaborators/{BOT}", permission=permission)
        with pytest.raises(RebutError, match=words):
            await check()
    monkeypatch.setenv("REBUT_GITEA__TOKEN", "0" * 40)
    with pytest.raises(RebutError, match="wants a valid token"):
        await check()
