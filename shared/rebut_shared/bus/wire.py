"""Models as message bodies, and back."""

from typing import Any

from nats.aio.msg import Msg
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from rebut_schemas.base import Blob
from rebut_schemas.events import CloudEvent
from rebut_shared.blobs import Blobs
from rebut_shared.bus.queue import Poison
from rebut_shared.releases import parse
from rebut_shared.settings import explain

MESSAGE_BYTES = 255 * 1024
"""With its headers, a message stays under 256 KiB. A larger body travels as a blob."""
BLOB_HEADER = "Rebut-Blob"


async def pack(message: BaseModel, blobs: Blobs) -> tuple[bytes, dict[str, str]]:
    body, is_event = message.model_dump_json().encode(), isinstance(message, CloudEvent)
    headers = {"content-type": "application/cloudevents+json" if is_event else "application/json"}
    if len(body) <= MESSAGE_BYTES:
        return body, headers
    # What is left in place keeps a large event a CloudEvent, and lets a request be failed if its blob is gone.
    envelope = message.model_dump(exclude={"data"}) if is_event else message.model_dump(include={"id", "run"})
    return to_json(envelope | (await blobs.put(body)).model_dump()), headers | {BLOB_HEADER: "true"}


async def unpack(message: Msg, kind: Any, blobs: Blobs) -> Any:
    try:
        is_blob = BLOB_HEADER in (message.headers or {})
        body = await blobs.get(Blob.model_validate_json(message.data)) if is_blob else message.data
        return parse(kind, body, "A message")
    except ValidationError as error:
        raise Poison(f"the message is not valid ({explain(error):.300})") from None
