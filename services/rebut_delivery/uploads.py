"""Fetches the images that were uploaded to an issue. Its author chose their addresses, so no other is asked for."""

import asyncio

import httpx

from rebut_delivery.forges.base import Repository
from rebut_schemas.issue import Reference
from rebut_shared import images
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError

SECONDS = 20
MOST_REDIRECTS = 3


async def fetch(repository: Repository, blobs: Blobs, text: str) -> list[Reference]:
    """One that cannot be had says why, and stops nothing."""

    async def refer(number: int, address: str, url: str) -> Reference:
        reference = Reference(id="", kind="image", title=address)
        try:
            if number >= images.MOST_IMAGES:
                raise RebutError(f"A run takes at most {images.MOST_IMAGES} images.")
            async with asyncio.timeout(SECONDS):
                reference.content = await blobs.put(images.check(await _download(repository, httpx.URL(url))))
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            reference.problem = f"The forge did not send it ({type(error).__name__})."
        except RebutError as error:
            reference.problem = str(error)
        return reference

    uploads = [(address, url) for address in images.shown_in(text) if (url := repository.upload_url(address))]
    return await asyncio.gather(*(refer(at, *each) for at, each in enumerate(uploads[: 2 * images.MOST_IMAGES])))


async def _download(repository: Repository, url: httpx.URL) -> bytes:
    forge = httpx.URL(repository.url)
    for _ in range(1 + MOST_REDIRECTS):
        is_forge = (url.scheme, url.netloc) == (forge.scheme, forge.netloc)
        if not is_forge and not (url.scheme == "https" and repository.is_storage(url.netloc.decode())):
            raise RebutError(f"It redirects to {url.host}, outside the forge.", "Give it with --context.")
        token = await repository.token() if is_forge else None
        headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token}"} if token else {})
        async with repository.client.stream("GET", url, headers=headers, follow_redirects=False) as response:
            if response.next_request:
                url = response.next_request.url
                continue
            if response.status_code != 200:
                raise RebutError(f"The forge answered {response.status_code}.", "Give it with --context.")
            data = bytearray()
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > images.MOST_BYTES:
                    break
            return bytes(data)
    raise RebutError(f"It redirects more than {MOST_REDIRECTS} times.")
