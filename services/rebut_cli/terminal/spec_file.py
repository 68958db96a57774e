"""A spec as a file that a person can edit: YAML, of which JSON is a part."""

import yaml
from pydantic import ValidationError

from rebut_schemas.spec import Spec
from rebut_shared.errors import RebutError
from rebut_shared.settings import explain


class SpecFile(Spec):
    revision: int | None = None


def write_spec(spec: Spec, revision: int | None) -> str:
    """The file names the revision that it was made from, so that its edits cannot replace a later one."""
    fields = {"revision": revision, "objective": None, **spec.model_dump(mode="json")}
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=100)


def read_spec(words: str) -> tuple[Spec, int | None]:
    """The spec, and the revision that it was made from."""
    try:
        # A misspelt key would drop its part of the spec in silence.
        file = SpecFile.model_validate(yaml.safe_load(words), extra="forbid")
    except (yaml.YAMLError, RecursionError, ValidationError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise RebutError(f"The spec is not valid: {cause}.", "Start from what `rebut show --spec` prints.") from None
    return Spec.model_validate(dict(file)), file.revision
