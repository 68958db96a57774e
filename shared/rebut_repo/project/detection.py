"""Finds a commit's suite: the commands in rebut.toml, and for the rest what its files show."""

from rebut_repo.languages.base import JUNIT, Survey
from rebut_repo.languages.junit import JUnit
from rebut_repo.languages.registry import LANGUAGES, RUNNERS
from rebut_repo.project.config import CONFIG_FILE, Config
from rebut_repo.project.file_kinds import called_files
from rebut_repo.project.suite import Suite
from rebut_repo.sandbox import Sandbox
from rebut_repo.workspaces import Workspaces
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError


async def survey_commit(workspaces: Workspaces, workspace: Workspace, directory: str, sandbox: Sandbox) -> Survey:
    prefix = "" if directory == "." else f"{directory}/"
    paths = await workspaces.files(workspace)
    inside = dict.fromkeys(path.removeprefix(prefix) for path in paths if path.startswith(prefix))
    if prefix and not inside:
        raise RebutError(f"{CONFIG_FILE} names the directory {directory}, which holds no files.", "Mend `directory`.")
    known: dict[str, bytes] = {}

    async def read(names: list[str]) -> dict[str, bytes]:
        wanted = [prefix + name for name in dict.fromkeys(names) if name in inside and prefix + name not in known]
        known.update(await workspaces.read_many(workspace, wanted))
        return {name: known[prefix + name] for name in names if prefix + name in known}

    return Survey(inside, read, lambda program: sandbox.toolchains.which(program) is not None)


async def find_suite(config: Config, survey: Survey) -> Suite:
    if config.test:
        return await complete(config, config.test, survey)
    for runner in RUNNERS:
        if found := await runner.detect(survey):
            setup = found.setup if config.setup is None else config.setup
            return Suite(config.directory, setup, found.test, runner, f"{runner.name}, detected from {found.origin}")
    return Suite(config.directory, config.setup or "", "", JUnit(), "no tests were detected")


async def complete(config: Config, test: str, survey: Survey) -> Suite:
    """Finds the runner behind the repository's own test command, and the set-up if that was left out."""
    for language in LANGUAGES:
        if language.inline_scripts and JUNIT not in test:
            test = await language.inline_scripts(test, survey)
    runner = next((runner for runner in RUNNERS if runner.recognises(test)), None)
    if not runner and JUNIT not in test:
        raise RebutError(
            f"The test command in {CONFIG_FILE} writes no report, and calls no runner that Rebut knows.",
            f"Make it write JUnit XML to {JUNIT}, as in `pytest --junitxml={JUNIT}`.",
        )
    if not runner:
        scripts = b"\n".join((await survey.read(sorted(called_files([test], ".", survey.paths)))).values())
        runner = next((runner for runner in RUNNERS if runner.recognises(scripts.decode(errors="replace"))), JUnit())
    setup, detected = config.setup, CONFIG_FILE
    if setup is None and (found := await runner.detect(survey)) and found.setup:
        setup, detected = found.setup, f"{CONFIG_FILE}, with the set-up detected from {found.origin}"
    return Suite(config.directory, setup or "", test, runner, detected)
