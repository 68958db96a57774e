"""`rebut init`."""

import asyncio
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from typer import Option

from rebut_cli.commands import options
from rebut_cli.terminal import inputs
from rebut_cli.terminal.output import announce, console, grid, show, spend, text
from rebut_cli.terminal.plain import show_progress
from rebut_repo.git import has_uncommitted_work
from rebut_schemas.budget import Allowance, Budget
from rebut_shared.repair import TRIES
from rebut_shared.telemetry.logs import configure_logging

if TYPE_CHECKING:
    from rebut_cli.onboarding.trial import ProjectTrial


def init(
    repo: Annotated[Path, Option(metavar="DIR", help="The git repository.")] = Path(),
    model: Annotated[str | None, Option(metavar="SPEC", help="A model to repair commands that do not work.")] = None,
    dollars: options.Dollars = None,
    tokens: options.Tokens = None,
    minutes: options.Minutes = None,
    sandbox: options.Sandbox = None,
    as_json: options.Json = False,
) -> None:
    """Find the test suites, try them on HEAD, and write rebut.toml.

    A file that exists is tried, and never changed. Exits 1 if a suite does not work.
    """
    from rebut_cli.onboarding import config_file
    from rebut_cli.onboarding.local_project import LocalProject
    from rebut_cli.onboarding.trial import try_project
    from rebut_specialist.engines.choice import Engines
    from rebut_specialist.settings import SpecialistSettings
    from rebut_verifier.settings import VerifierSettings

    configure_logging()
    show_progress()
    engines = Engines(SpecialistSettings.load(**inputs.flags(model, None, sandbox)).only(model)) if model else None
    if engines:
        engines.of_roles(None)  # a missing key is told before the suites are tried
    allowance = _allowance(inputs.budget(dollars, tokens, minutes))

    async def work() -> bool:
        local = await LocalProject.open(repo, VerifierSettings.load(sandbox=sandbox))
        if await has_uncommitted_work(repo):
            print("rebut: HEAD is tried, so uncommitted work other than rebut.toml is left out.", file=sys.stderr)
        trial = await try_project(local, engines, allowance)
        proposed, written, next_step = await config_file.save(local, trial)
        works = not any(suite.problem for suite in trial.suites)
        show(console(stderr=as_json), *_summary(trial), *([text(proposed)] if proposed else []))
        outcome = {"ok": works, "file": str(local.file), "written": written, "config": proposed, "nextStep": next_step}
        announce(text(next_step, "good" if works else "warn"), outcome | trial.model_dump(mode="json"), as_json)
        return works

    sys.exit(0 if asyncio.run(work()) else 1)


def _allowance(asked: Budget) -> Allowance:
    """For one repair: an equal share of a run's budget, within the limits of a turn."""
    from rebut_orchestrator.settings import OrchestratorSettings

    limits = OrchestratorSettings.load().run
    budget = limits.budget.model_copy(update=asked.model_dump(exclude_none=True, by_alias=False))
    granted: dict[str, float] = {"steps": limits.turn.steps}
    for measure in ("tokens", "unpriced_tokens", "dollars", "seconds"):
        whole = budget.limit(measure)
        sizes = [size for size in (whole and whole / TRIES, limits.turn.limit(measure)) if size is not None]
        if sizes:
            granted[measure] = int(min(sizes)) if "tokens" in measure else min(sizes)
    return Allowance.model_validate(granted)


def _summary(trial: "ProjectTrial") -> list[RenderableType]:
    rows = [
        [text("✗", "bad"), text(suite.name, "bold"), text(suite.problem)]
        if suite.problem
        else [
            text("✓", "good"),
            text(suite.name, "bold"),
            text(f"{suite.passed} passed, {suite.failed} failed and {suite.skipped} skipped in {suite.seconds} s"),
        ]
        for suite in trial.suites
    ]
    facts = {
        "Toolchains": ", ".join(trial.toolchains),
        "Checks (not run)": ", ".join(trial.checks),
        "Services": ", ".join(trial.services),
        "Repair": spend(trial.usage) if trial.usage.calls else "",
        "In all": f"{trial.seconds} s",
    }
    return [grid(rows), *(text(f"{name}: {value}") for name, value in facts.items() if value), text("")]
