import asyncio
import base64
import hmac
import time

import httpx

from rebut_gateway.app import serve
from rebut_schemas import subjects
from rebut_schemas.commands import Webhook
from tests.gateway.stage import SECRET, settings

BODY = '{"title": "Größe"}'.encode()
KEY = b"a signing key"


def digest(body):
    return hmac.new(SECRET.encode(), body, "sha256").hexdigest()


def github(body=BODY):
    return {"X-GitHub-Event": "issues", "X-Hub-Signature-256": f"sha256={digest(body)}"}


def gitlab_signed(age=0, body=BODY):
    sent = str(int(time.time()) - age)
    signature = base64.b64encode(hmac.digest(KEY, f"id1.{sent}.".encode() + body, "sha256")).decode()
    headers = {"webhook-id": "id1", "webhook-timestamp": sent, "webhook-signature": f"v1,b2xk v1,{signature}"}
    return {"X-Gitlab-Event": "Issue Hook", **headers}


async def post_all(url, cases):
    async with httpx.AsyncClient(base_url=url, headers={"Host": "hooks.test"}, timeout=30, verify=False) as client:
        for forge, headers, body, status in cases:
            response = await client.post(f"/webhooks/{forge}", headers=headers, content=body)
            assert response.status_code == status, (forge, headers, response.text)


async def test_signed_events_reach_the_bus_once_and_no_others_do(bus):
    taken = asyncio.Queue()
    bus.consume(subjects.WEBHOOKS, Webhook, taken.put, concurrency=1)
    large, form = b'{"a": "%s"}' % (b"x" * 11 * 2**20), b"payload=%7B%7D"
    async with bus, serve(bus, settings()) as url:
        await post_all(
            url,
            [
                ("github", {"X-GitHub-Event": "issues"}, BODY, 401),
                ("github", github(), BODY + b" ", 401),
                ("gitea", github(), BODY, 401),
                ("gitlab", {"X-Gitlab-Event": "Issue Hook", "X-Gitlab-Token": "é".encode()}, BODY, 401),
                ("gitlab", {"X-Gitlab-Token": SECRET}, BODY, 400),
                ("github", github(form), form, 415),
                ("github", github(), b" " * (25 * 2**20 + 1), 413),
                ("github", github() | {"X-GitHub-Delivery": "1"}, BODY, 204),
                ("github", github() | {"X-GitHub-Delivery": "2"}, BODY, 204),
                ("gitlab", {"X-Gitlab-Event": "Note Hook", "X-Gitlab-Token": SECRET}, BODY, 204),
                ("gitea", github() | {"X-Gitea-Event": "push", "X-Gitea-Signature": digest(BODY)}, BODY, 204),
                ("gitea", {"X-Forgejo-Event": "issues", "X-Forgejo-Signature": digest(large)}, large, 204),
            ],
        )
        hooks = [await asyncio.wait_for(taken.get(), 20) for _ in range(4)]
    assert [(hook.forge, hook.event, hook.body.encode()) for hook in hooks] == [
        ("github", "issues", BODY),
        ("gitlab", "Note Hook", BODY),
        ("gitea", "push", BODY),
        ("gitea", "issues", large),
    ]


async def test_gitlab_signing_tokens_and_forges_with_no_secret(bus):
    secret = f"whsec_{base64.b64encode(KEY).decode()}"
    unkeyed = {"X-Gitea-Event": "issues", "X-Gitea-Signature": hmac.digest(b"", BODY, "sha256").hex()}
    async with bus, serve(bus, settings(gitlab_secret=secret, github_secret=None, gitea_secret="")) as url:
        await post_all(
            url,
            [
                ("gitlab", gitlab_signed(), BODY, 204),
                ("gitlab", gitlab_signed(age=600), BODY, 401),
                ("gitlab", gitlab_signed(body=b"{}"), BODY, 401),
                ("gitlab", {"X-Gitlab-Event": "Issue Hook", "X-Gitlab-Token": secret}, BODY, 401),
                ("github", github(), BODY, 403),
                ("gitea", unkeyed, BODY, 403),
            ],
        )
