"""Check the signature, store the event on the bus, then answer. The delivery service decides what it means."""

import base64
import hashlib
import hmac
import time
from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Request
from starlette.datastructures import Headers

from rebut_gateway.settings import Gateway
from rebut_gateway.sign_ins import same
from rebut_schemas import subjects
from rebut_schemas.api import Problem
from rebut_schemas.commands import Webhook
from rebut_schemas.workspace import Forge
from rebut_shared.bus import Bus

MAX_BYTES = 25 * 2**20
"""GitHub sends nothing larger."""
REPLAY_SECONDS = 300


def signed_by_github(headers: Headers, body: bytes, secret: str) -> bool:
    return same(headers.get("x-hub-signature-256", ""), "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex())


def signed_by_gitea(headers: Headers, body: bytes, secret: str) -> bool:
    given = headers.get("x-forgejo-signature") or headers.get("x-gitea-signature", "")
    return same(given, hmac.digest(secret.encode(), body, "sha256").hex())


def signed_by_gitlab(headers: Headers, body: bytes, secret: str) -> bool:
    """Checks a signature or a plain token. The secret picks which, so a sender cannot choose the weaker."""
    if not secret.startswith("whsec_"):
        return same(headers.get("x-gitlab-token", ""), secret)
    sent = headers.get("webhook-timestamp", "")
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        fresh = abs(time.time() - float(sent)) <= REPLAY_SECONDS
    except ValueError:
        return False
    digest = hmac.digest(key, f"{headers.get('webhook-id', '')}.{sent}.".encode() + body, "sha256")
    expected = f"v1,{base64.b64encode(digest).decode()}"
    return fresh and any(same(given, expected) for given in headers.get("webhook-signature", "").split())


# Gitea also sends GitHub's headers, so only the route can tell the forge.
FORGES: dict[Forge, tuple[Callable[[Headers, bytes, str], bool], list[str]]] = {
    "github": (signed_by_github, ["X-GitHub-Event"]),
    "gitlab": (signed_by_gitlab, ["X-Gitlab-Event"]),
    "gitea": (signed_by_gitea, ["X-Forgejo-Event", "X-Gitea-Event"]),
}


def routes(bus: Bus, gateway: Gateway) -> APIRouter:
    router = APIRouter(tags=["webhooks"], responses={"4XX": {"model": Problem}, 503: {"model": Problem}})

    @router.post("/webhooks/{forge}", status_code=204, max_body_size=MAX_BYTES)
    async def take_webhook(forge: Forge, request: Request) -> None:
        """Takes a forge's signed event. It is on the bus by the time of the answer."""
        is_signed, event_headers = FORGES[forge]
        secret = getattr(gateway, f"{forge}_secret")
        if not secret:
            raise HTTPException(403, f"Webhooks from {forge} are off. Set gateway.{forge}_secret.")
        body = await request.body()
        if not is_signed(request.headers, body, secret.get_secret_value()):
            raise HTTPException(401, f"The signature is wrong. Give the webhook the secret in gateway.{forge}_secret.")
        event = next((request.headers[name] for name in event_headers if request.headers.get(name)), None)
        if event is None:
            raise HTTPException(400, f"The {event_headers[-1]} header is missing. Is this the route of your forge?")
        if not body.lstrip().startswith(b"{"):
            raise HTTPException(415, "The body is not JSON. Set the webhook's content type to application/json.")
        # One event may come under two delivery ids, so its content names it.
        digest = hashlib.sha256(f"{forge}\n{event}\n".encode() + body).hexdigest()
        await bus.send(subjects.WEBHOOKS, Webhook(forge=forge, event=event, body=body.decode(errors="replace")), digest)

    return router
