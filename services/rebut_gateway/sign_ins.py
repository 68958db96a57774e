"""Tokens, and the cookies that browsers get for them.

A cookie is a random id, signed with the token. So any replica can check it, withdrawing the token ends it, and
signing out ends it alone.
"""

import hmac
import secrets

from starlette.requests import Request

from rebut_gateway.settings import Gateway
from rebut_schemas.queries import CheckSignIn, EndSignIn, SignInFound
from rebut_shared.bus import Bus


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def cookie_name(request: Request) -> str:
    """Names the cookie by port, since browsers share a host's cookies and each `rebut up` has its own token."""
    return f"rebut-{request.url.port or 0}"


def _cookie(sign_in: str, token: str) -> str:
    return f"{sign_in}.{hmac.digest(token.encode(), f'rebut page {sign_in}'.encode(), 'sha256').hex()}"


class SignIns:
    def __init__(self, bus: Bus, gateway: Gateway) -> None:
        self._bus, self._tokens = bus, [token.get_secret_value() for token in gateway.tokens]

    def is_token(self, given: str) -> bool:
        return any(same(given, token) for token in self._tokens)

    async def lets_in(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return self.is_token(given.strip()) if scheme.lower() == "bearer" else bool(await self._current(request))

    async def begin(self, request: Request, token: str) -> str:
        """The cookie for a token. A browser that is signed in keeps its id, so that one sign-out ends all it had."""
        return _cookie(await self._current(request) or secrets.token_hex(16), token)

    async def end(self, request: Request) -> None:
        if sign_in := await self._current(request):
            await self._bus.ask("orchestrator", EndSignIn(id=sign_in), SignInFound)

    async def _current(self, request: Request) -> str | None:
        cookie = request.cookies.get(cookie_name(request), "")
        sign_in = cookie.partition(".")[0]
        if not any(same(cookie, _cookie(sign_in, token)) for token in self._tokens):
            return None
        found = await self._bus.ask("orchestrator", CheckSignIn(id=sign_in), SignInFound)
        return None if found.has_ended else sign_in
