"""Telling what a later release wrote from what is wrong, so that old and new replicas can serve side by side."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rebut_schemas.base import SCHEMA_VERSION, Document, has_unknown_value
from rebut_shared.errors import RebutError

adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class LaterRelease(RebutError):
    """On the bus, this leaves the message to another replica."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} was written by a later release of Rebut.", "Upgrade this one.")


def parse(kind: Any, text: str | bytes, what: str) -> Any:
    """Raises LaterRelease for a higher version, or a type or value that is unknown here."""
    try:
        document = adapter(kind).validate_json(text)
    except ValidationError as error:
        if has_unknown_value(error) or _version(text) > SCHEMA_VERSION:
            raise LaterRelease(what) from None
        raise
    if getattr(document, "schema_version", SCHEMA_VERSION) > SCHEMA_VERSION:
        raise LaterRelease(what)
    return document


def _version(text: str | bytes) -> int:
    try:
        return Document.model_validate_json(text).schema_version
    except ValidationError:
        return SCHEMA_VERSION
