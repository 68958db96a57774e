"""Settles a project's commands: those in rebut.toml, and for the rest what its files show."""

from collections.abc import Collection
from dataclasses import dataclass

from rebut_repo.project.config import CONFIG_FILE, Config
from rebut_repo.project.file_kinds import called_files
from rebut_repo.project.manifests import dig
from rebut_repo.project.runners import RUNNERS
from rebut_repo.project.runners.javascript import expand, read_package
from rebut_repo.project.runners.runner import JUNIT, Runner, Survey
from rebut_repo.sandbox import Sandbox
from rebut_repo.workspaces import Workspaces
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError

HOW_TO_CONFIGURE = f"""Commit a {CONFIG_FILE} with lines like these:

    setup = "make deps"               # installs the dependencies; only this has the network
    test = "make test REPORT={JUNIT}"  # any command that writes JUnit XML to {JUNIT}
    directory = "services/api"        # only if the project is not at the top of the repository
"""


@dataclass(frozen=True)
class Plan:
    setup: str
    test: str
    runner: Runner
    detected: str


def survey_commit(
    workspaces: Workspaces, workspace: Workspace, paths: Collection[str], directory: str, sandbox: Sandbox
) -> Survey:
    prefix = "" if directory == "." else f"{directory}/"
    inside = dict.fromkeys(path.removeprefix(prefix) for path in paths if path.startswith(prefix))
    if prefix and not inside:
        raise RebutError(f"{CONFIG_FILE} names the directory {directory}, which holds no files.", "Mend `directory`.")
    known: dict[str, bytes] = {}

    async def read(names: list[str]) -> dict[str, bytes]:
        wanted = [prefix + name for name in dict.fromkeys(names) if name in inside and prefix + name not in known]
        known.update(await workspaces.read_many(workspace, wanted))
        return {name: known[prefix + name] for name in names if prefix + name in known}

    return Survey(inside, read, lambda program: sandbox.toolchains.which(program) is not None)


async def make_plan(config: Config, survey: Survey) -> Plan:
    if config.test:
        return await complete(config, config.test, survey)
    for runner in RUNNERS:
        if commands := await runner.detect(survey):
            setup = commands.setup if config.setup is None else config.setup
            return Plan(setup, commands.test, runner, f"{runner.name}, detected from {commands.origin}")
    return Plan(config.setup or "", "", Runner(), "no tests were detected")


async def complete(config: Config, test: str, survey: Survey) -> Plan:
    """Finds the runner behind the repository's own test command, and the set-up if that was left out."""
    if JUNIT not in test:
        test = expand(test, dig(await read_package(survey), "scripts"))
    named = [runner for runner in RUNNERS if runner.recognises(test)][:1]
    if not named and JUNIT not in test:
        raise RebutError(
            f"The test command in {CONFIG_FILE} writes no report, and calls no runner that Rebut knows.",
            f"Make it write JUnit XML to {JUNIT}, as in `pytest --junitxml={JUNIT}`.",
        )
    if not named:
        scripts = b"\n".join((await survey.read(sorted(called_files([test], ".", survey.paths)))).values())
        named = [runner for runner in RUNNERS if runner.recognises(scripts.decode(errors="replace"))][:1]
    runner = named[0] if named else Runner()
    if config.setup is None and (commands := await runner.detect(survey)) and commands.setup:
        return Plan(commands.setup, test, runner, f"{CONFIG_FILE}, with the set-up detected from {commands.origin}")
    return Plan(config.setup or "", test, runner, CONFIG_FILE)
