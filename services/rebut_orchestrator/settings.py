from typing import Any

from pydantic import Field, field_validator

from rebut_schemas.run import Options
from rebut_shared.path_patterns import check_patterns
from rebut_shared.settings import Settings


class OrchestratorSettings(Settings):
    run: Options = Options()
    overdue_seconds: float = Field(150, gt=0)
    """How long a run may hear nothing before its pending work is sent again. Repeats cost no model call."""

    @field_validator("run", mode="before")
    @classmethod
    def keep_default_limits(cls, table: Any) -> Any:
        """Setting one limit must not lift the others, and a misspelt one must not pass in silence."""
        if not isinstance(table, dict):
            return table
        defaults = Options().model_dump(by_alias=False)
        limits = {key: defaults[key] | table[key] for key in ("budget", "turn") if isinstance(table.get(key), dict)}
        options = Options.model_validate(table | limits, extra="forbid")
        check_patterns(options.sensitive_paths)
        return options
