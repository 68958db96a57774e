"""A recipe is the part of rebut.toml that a model may write: how to set the project up and run its tests."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from typing import Any

from rebut_repo.project.config import CONFIG_FILE, Config, parse_config
from rebut_repo.project.suite import Suite
from rebut_shared.errors import RebutError

KEYS = ("setup", "test", "directory", "suites", "services")
MOST_CHARS = 3000
"""A reviewer has to read it in the pull request."""


def parse_recipe(recipe: str) -> Config:
    if len(recipe) > MOST_CHARS:
        raise RebutError(f"The recipe has more than {MOST_CHARS} characters.", "Call the project's own scripts.")
    config = parse_config(recipe.encode(errors="replace"), "The recipe", f"A recipe has only {', '.join(KEYS)}.")
    if others := sorted(config.model_fields_set.difference(KEYS)):
        raise RebutError(f"A recipe cannot set {', '.join(others)}.", f"It has only {', '.join(KEYS)}.")
    return config


def with_recipe(config: Config, recipe: str) -> Config:
    """The project's own settings, with the recipe for what they leave to detection."""
    if config.names_commands:
        raise RebutError(f"{CONFIG_FILE} names the commands, so no recipe can.", "Verify without the recipe.")
    written = parse_recipe(recipe)
    taken = {key: getattr(written, key) for key in written.model_fields_set}
    return config.model_copy(update=taken | {"services": written.services | config.services})


def keep_checks(suites: Sequence[Suite], detected: Sequence[Suite]) -> list[Suite]:
    """Gives a recipe's suites the checks that were detected without it, so that it cannot waive one."""
    checks = [dict(suite.checks) for suite in suites]
    for found in detected:
        beside = [index for index, suite in enumerate(suites) if suite.directory == found.directory]
        if beside:
            checks[next((at for at in beside if suites[at].runner is found.runner), beside[0])] |= found.checks
        else:
            way = posixpath.relpath(found.directory, suites[0].directory)
            checks[0] |= {f"{way}/{name}": f"cd {shlex.quote(way)} && {each}" for name, each in found.checks.items()}
    return [suite._replace(checks=own) for suite, own in zip(suites, checks, strict=True)]


def as_toml(suites: Sequence[Suite], commented: Sequence[str] = ()) -> str:
    """The suites as rebut.toml names them. The `commented` keys are shown, and left to detection."""
    tables = []
    for suite in suites:
        keys = {"directory": suite.directory, "setup": suite.setup, "test": suite.test}
        shown = {key: value for key, value in keys.items() if (key, value) != ("directory", ".")}
        lines = [_line({key: value}, key in commented) for key, value in shown.items()]
        if len(suites) > 1:
            name = re.sub(r"[^\w.-]+", "-", suite.name)[-64:]
            lines.insert(0, _line({"suites": {name: {}}}, "directory" in commented))
        tables.append("".join(lines))
    return "\n".join(tables)


def _line(table: dict[str, Any], is_comment: bool) -> str:
    import tomli_w

    return f"# {tomli_w.dumps(table)}" if is_comment else tomli_w.dumps(table)
