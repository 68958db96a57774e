"""What every model on the wire has in common."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema

from rebut_schemas.docstrings import describe_fields

SCHEMA_VERSION = 1
"""To be raised when a replica that ignores a new field would act wrongly. It then leaves such documents alone."""

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,63}$")]
"""Names a run or a role. It is safe as a subject token, a key and a file name."""

Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]

Service = Literal["orchestrator", "specialist", "verifier", "priors", "delivery", "context", "gateway"]
Phase = Literal["spec", "build", "delivery"]
Side = Literal["proposer", "challenger", "orchestrator"]
Severity = Literal["minor", "major", "critical"]
Complexity = Literal["trivial", "simple", "complex", "critical"]

_BEGUN: set[type] = set()


class Model(BaseModel):
    """camelCase in JSON, snake_case in Python. Fields that a later release adds are ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        validate_by_name=True,
        extra="ignore",
        json_schema_extra=describe_fields,
        defer_build=True,
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler, /) -> CoreSchema:
        """Builds a model when another first holds it. Pydantic would build a deferred one anew inside each."""
        if cls not in _BEGUN:
            _BEGUN.add(cls)
            cls.model_rebuild()
        return handler(source)


class Document(Model):
    """A model that is sent or stored on its own."""

    schema_version: int = SCHEMA_VERSION


def has_unknown_value(error: ValidationError) -> bool:
    """Whether a document names a type or value that a later release may have added."""
    return any(fault["type"] in ("union_tag_invalid", "literal_error", "enum") for fault in error.errors())


class Blob(Model):
    """Points to content that is too large for a message."""

    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int
