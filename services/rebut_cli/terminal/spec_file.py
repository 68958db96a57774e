"""A spec as a file that a person can edit: YAML, of which JSON is a part."""

import yaml
from pydantic import ValidationError

from rebut_schemas.spec import Spec
from rebut_shared.errors import RebutError
from rebut_shared.settings import explain


def write_spec(spec: Spec) -> str:
    fields = {"objective": None, **spec.model_dump(mode="json")}
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=100)


def read_spec(words: str) -> Spec:
    try:
        # A misspelt key would drop its part of the spec in silence.
        return Spec.model_validate(yaml.safe_load(words), extra="forbid")
    except (yaml.YAMLError, RecursionError, ValidationError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise RebutError(f"The spec is not valid: {cause}.", "Start from what `rebut show --spec` prints.") from None
