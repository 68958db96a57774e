"""The one place that makes requests. Each hop of a redirect is held to the configured sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlencode, urlsplit

import httpx
from pydantic import BaseModel, ValidationError

from rebut_context.links import canonical, is_under, site_of
from rebut_context.settings import Site
from rebut_context.text import MOST_BYTES, too_large
from rebut_shared.errors import Outage, RebutError

MOST_REDIRECTS = 5
FAILED_LOGINS = {"AUTHENTICATED_FAILED", "AUTHENTICATION_DENIED"}

Shape = TypeVar("Shape", bound=BaseModel)


@dataclass(frozen=True)
class Download:
    data: bytes
    media_type: str
    charset: str | None


class Web:
    def __init__(self, client: httpx.AsyncClient, documents: Sequence[Site]) -> None:
        self._client, self._documents = client, documents

    async def api(self, site: Site, path: str, shape: type[Shape], query: dict[str, str] | None = None) -> Shape:
        url = f"{site.root}{path}?{urlencode(query or {})}"
        try:
            return shape.model_validate_json((await self.get(site, url, "application/json")).data)
        except ValidationError:
            raise RebutError(
                f"{site.root} did not answer as its API does.", "Check its `url`, and that no sign-in page is in front."
            ) from None

    async def get(self, site: Site, url: str, accept: str) -> Download:
        for _ in range(MOST_REDIRECTS + 1):
            # Jira and Confluence are read only through requests made here, never where another site points.
            owner = site_of(url, self._documents) if site in self._documents or not is_under(url, site.root) else site
            address = canonical(url)
            if owner is None or address is None:
                raise RebutError(
                    f"It redirects to {urlsplit(url).hostname}, outside the configured sites.",
                    "If that is a sign-in page, check the token; otherwise add it under [context.documents].",
                )
            try:
                answer = await self._ask(owner, address, accept)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                detail = error if isinstance(error, httpx.ConnectError) else type(error).__name__
                raise Outage(f"{owner.root} could not be reached: {detail}.", "Try again once it is up.") from None
            if isinstance(answer, Download):
                return answer
            url = answer
        raise RebutError(f"It redirects more than {MOST_REDIRECTS} times.", "Link to the document itself.")

    async def _ask(self, site: Site, url: str, accept: str) -> Download | str:
        """Returns the body, or the address that the site points to."""
        token = site.token.get_secret_value() if site.token else None
        auth = (site.email, token) if site.email and token else None
        headers = {"Accept": accept, "Accept-Encoding": "identity"}
        if token and not auth:
            headers["Authorization"] = f"Bearer {token}"
        async with self._client.stream("GET", url, headers=headers, auth=auth) as response:
            if token and _is_login_refused(response):
                raise _refused(site)
            if response.next_request:
                return str(response.next_request.url)
            _check(site, response.status_code)
            data = bytearray()
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MOST_BYTES:
                    raise too_large()
            media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
            return Download(bytes(data), media_type, response.charset_encoding)


def _is_login_refused(response: httpx.Response) -> bool:
    """Whether Jira or Confluence served the request as a stranger's, which they do instead of answering 401."""
    reasons = response.headers.get_list("X-Seraph-LoginReason", split_commas=True)
    is_stranger = response.headers.get("X-AUSERNAME") == "anonymous" and response.status_code in (302, 403, 404)
    return is_stranger or not FAILED_LOGINS.isdisjoint(reasons)


def _refused(site: Site) -> Outage:
    return Outage(
        f"{site.root} refused the credential.", "It may have expired. Check its `token` and `email` under [context]."
    )


def _check(site: Site, status: int) -> None:
    if status == 401:
        raise _refused(site)
    if status == 429 or status >= 500:
        raise Outage(f"{site.root} is down or is limiting requests ({status}).", "Try again later.")
    if status != 200:
        raise RebutError(f"{site.root} answered {status}.", "Check the link, and that the token's user may see it.")
