"""Asks each suite's interpreter or compiler for its version, where the tests ran."""

from rebut_repo.languages.registry import language_of_runner
from rebut_schemas.evidence import NotRun
from rebut_shared.wording import clip
from rebut_verifier.execution.four_runs import FourRuns
from rebut_verifier.techniques.base import Contribution, Verification
from rebut_verifier.techniques.checks import run


async def apply(verification: Verification) -> Contribution:
    return await ask(verification.runs)


async def ask(runs: FourRuns) -> Contribution:
    executor, base, found = runs.executor, runs.trees["baseline"], Contribution()
    asked = {(language_of_runner(suite.runner).version_command, suite.root): suite for suite in executor.project.suites}
    for (command, _), suite in asked.items():
        if not command:
            continue
        done = await run(executor, command, suite, base)
        version = clip(done.output.decode(errors="replace").strip().partition("\n")[0], 100)
        if done.outcome != "passed":
            found.not_run.append(NotRun(what=f"`{command}`", why=f"It {done.ending}."))
        elif version not in found.toolchains:
            found.toolchains.append(version)
    return found
