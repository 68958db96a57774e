"""Talking to a forge's REST API: paging, rate limits, retries, and errors that name their cause."""

import time
from asyncio import sleep
from collections.abc import Awaitable, Callable
from typing import Any

import httpx
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from rebut_shared.errors import Outage, RebutError

PAUSES = (1, 3, 9)
"""Seconds between tries."""
LONGEST_WAIT = 120
"""A rate limit that lasts longer parks the run instead of holding a worker."""
MOST_PAGES = 200
LOG_BYTES = 200_000


class Refused(RebutError):
    """The forge understood a request and said no."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        request = response.request
        super().__init__(
            f"{request.url.host} answered {self.status} to {request.method} {request.url.path}: {response.text:.300}",
            "Check the address, and the token's rights with `rebut doctor`." if self.status in (403, 404) else "",
        )


class Setback(Exception):
    """A failure that may pass. Unless the forge named a `wait`, the request may have been carried out."""

    def __init__(self, problem: str, wait: int | None = None) -> None:
        super().__init__(problem)
        self.wait = wait


class Api:
    def __init__(self, client: httpx.AsyncClient, url: str, token: Callable[[bool], Awaitable[str | None]]) -> None:
        """`token` is told whether the forge has just refused the one that it gave before."""
        self._client, self._url, self._token = client, url, token

    async def get(self, path: str, **query: str | int) -> Any:
        return self._json(await self._request("GET", path, params=query))

    async def find(self, path: str) -> Any:
        """Gets something, or None if the forge does not know it."""
        try:
            return await self.get(path)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    async def send(self, method: str, path: str, body: dict[str, Any], repeatable: bool = True) -> Any:
        """A request that is not `repeatable` is never sent again when it is unknown whether it arrived."""
        return self._json(await self._request(method, path, repeatable, json=body))

    async def pages(self, path: str, field: str | None = None, **query: str | int) -> list[Any]:
        """Counts pages itself: a `Link` may name a host behind a proxy, which must not be sent the token."""
        entries: dict[int, Any] = {}
        for page in range(1, MOST_PAGES + 1):
            response = await self._request("GET", path, params=query | {"page": page})
            found = self._json(response)[field] if field else self._json(response) or []
            known = len(entries)
            entries |= {entry["id"]: entry for entry in found}
            # Some of Gitea's lists have pages but no links, and some ignore the page number.
            if len(entries) == known or ("limit" not in query and "next" not in response.links):
                return list(entries.values())
        raise RebutError(f"{path} has more than {MOST_PAGES} pages.", "Use a shorter thread.")

    async def log(self, path: str) -> str:
        """The end of a CI job's log, or why there is none."""
        try:
            return (await self._request("GET", path)).content[-LOG_BYTES:].decode(errors="replace")
        except RebutError as error:
            return f"The log could not be read. {error.cause}"

    async def _request(self, method: str, path: str, repeatable: bool = True, **content: Any) -> httpx.Response:
        def may_repeat(error: BaseException) -> bool:
            return isinstance(error, Setback) and (repeatable if error.wait is None else error.wait <= LONGEST_WAIT)

        url, stop = httpx.URL(self._url + path), stop_after_attempt(1 + len(PAUSES))
        retrying = AsyncRetrying(sleep, stop, _pause, retry_if_exception(may_repeat), reraise=True)
        try:
            return await retrying(self._try, method, url, content)
        except Setback as setback:
            raise Outage(f"{url.host} {setback}.", "Try again, or resume the run, once it is back.") from None

    async def _try(self, method: str, url: httpx.URL, content: dict[str, Any]) -> httpx.Response:
        """Sends a request, and once more with a fresh token if the first is refused."""
        for refused in (False, True):
            token = await self._token(refused)
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            try:
                response = await self._client.request(method, url, headers=headers, **content)
            except httpx.RequestError as error:
                raise Setback(f"cannot be reached ({type(error).__name__})") from error
            if response.is_success:
                return response
            if (wait := _rate_limit(response)) is not None:
                raise Setback(f"is limiting requests for another {wait} seconds", wait)
            if response.status_code != 401:
                raise Setback(f"answers {response.status_code}") if response.is_server_error else Refused(response)
        raise Outage(f"{url.host} wants a valid token.", "Give Rebut a new one, then resume the run.")

    @staticmethod
    def _json(response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise RebutError(f"{response.url} did not answer with JSON.", "Check the forge's `url`.") from None


def _pause(state: RetryCallState) -> float:
    asked: int | None = getattr(state.outcome and state.outcome.exception(), "wait", None)
    return PAUSES[: state.attempt_number][-1] if asked is None else asked


def _rate_limit(response: httpx.Response) -> int | None:
    """Seconds to wait, if the response is a rate limit. GitHub sends those as 403 too."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        return max(1, int(headers["x-ratelimit-reset"]) - int(time.time()))
    return 60 if response.status_code == 429 or "rate limit" in response.text.lower() else None
