import httpx
import pytest

from rebut_delivery import intake
from tests.support.forges import WRITER
from tests.support.pictures import PNG

pytestmark = [pytest.mark.forge, pytest.mark.parametrize("host", ["gitea"], indirect=True)]


async def test_an_image_of_a_private_issue_is_read_with_it(host, depot):
    host.call("PATCH", "", private=True)
    number = host.open_issue("Total", "Wrong")
    assets = f"{host.server}/api/v1/repos/{host.path}/issues/{number}/assets"
    async with httpx.AsyncClient(auth=(WRITER, host.tokens[WRITER])) as client:
        uuid = (await client.post(assets, files={"attachment": ("shot.png", PNG)})).json()["uuid"]
    host.call("PATCH", f"/issues/{number}", body=f'<img width="1" alt="shot" src="attachments/{uuid}">')

    blobs = depot.workspaces.blobs
    issue, _ = await intake.read_thread(depot.settings, f"{host.url}/issues/{number}", blobs, is_pull=False)
    [image] = issue.images
    assert image.problem is None
    assert await blobs.get(image.content) == PNG
