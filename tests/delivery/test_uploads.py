import httpx
import pytest

from rebut_delivery import uploads
from rebut_delivery.forges.registry import FORGES
from rebut_delivery.settings import DeliverySettings
from rebut_delivery.threads import visible
from tests.support.pictures import PNG
from tests.support.repos import make_workspaces

UUID, SECRET = "0f8fad5b-d9cb-469f-a165-70867728950e", "a" * 32
GITHUB, FORGE = f"https://github.com/user-attachments/assets/{UUID}", "https://forge.test"
STORAGE = "https://github-production-user-asset-6210df.s3.amazonaws.com/1/2.png"


async def fetch(folder, forge, text, answers):
    """The references, and each request's address and credential. No request leaves the process."""
    asked, blobs = [], make_workspaces(folder).blobs

    def answer(request):
        asked.append((str(request.url), request.headers.get("Authorization")))
        found = answers[str(request.url)]
        return (
            httpx.Response(302, headers={"Location": found})
            if isinstance(found, str)
            else httpx.Response(200, content=found)
        )

    account = {"token": "t"} | ({} if forge == "github" else {"url": FORGE})
    settings = DeliverySettings(home=folder, cache=folder, **{forge: account})
    async with httpx.AsyncClient(transport=httpx.MockTransport(answer), follow_redirects=True) as client:
        return await uploads.fetch(
            FORGES[forge](client, settings.accounts()[forge], "o/r"), blobs, visible(text)
        ), asked


@pytest.mark.parametrize(
    ("forge", "address", "url"),
    [
        ("gitea", f"/attachments/{UUID}", f"{FORGE}/attachments/{UUID}"),
        ("gitlab", f"/uploads/{SECRET}/a_(1).png", f"{FORGE}/api/v4/projects/o%2Fr/uploads/{SECRET}/a_%281%29.png"),
        ("github", GITHUB, GITHUB),
    ],
)
async def test_only_what_was_uploaded_and_is_shown_is_fetched(tmp_path, forge, address, url):
    others = f"![](https://elsewhere.test{address}) ![]({FORGE}/api/v1/user) <!-- ![]({address.replace('a', 'b')}) -->"
    [found], asked = await fetch(tmp_path, forge, f'<img alt="x" src="{address}" /> {others}', {url: PNG})
    assert (found.title, found.content.size, asked) == (address, len(PNG), [(url, "Bearer t")])


async def test_a_redirect_is_followed_only_to_the_forges_storage_and_without_the_token(tmp_path):
    [found], asked = await fetch(tmp_path, "github", f"![]({GITHUB})", {GITHUB: STORAGE, STORAGE: PNG})
    assert (found.problem, asked[1]) == (None, (STORAGE, None))
    for answer, cause in [("https://elsewhere.test/a.png", "outside the forge"), (b"<html>Sign in", "not a PNG")]:
        [found], asked = await fetch(tmp_path, "github", f"![]({GITHUB})", {GITHUB: answer})
        assert (cause in found.problem, len(asked)) == (True, 1)
