"""Finds a commit's suites: the commands in rebut.toml, and for the rest what its files show."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from rebut_repo.languages.base import JUNIT, Commands, Language, Runner, Survey, globs
from rebut_repo.languages.junit import JUnit
from rebut_repo.languages.registry import LANGUAGES, RUNNERS, language_of_runner
from rebut_repo.project.config import CONFIG_FILE, Config, SuiteConfig
from rebut_repo.project.file_kinds import called_files, is_manifest
from rebut_repo.project.suite import Suite
from rebut_repo.sandbox import Sandbox
from rebut_repo.workspaces import Workspaces
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError

NO_PROJECT = re.compile(
    r"(^|/)(\.[^/]+|_*(examples?|samples?|demos?|docs?|bench(marks?)?|playgrounds?|templates?|fixtures?|vendor(ed)?"
    r"|third[_-]?party|node_modules|e2e|integration([_-]tests?)?)_*)(/|$)|\{\{"
)
"""Folders whose manifests show, measure or copy a project, and are not a part of it."""
MAX_PROJECTS = 500


async def survey_commit(workspaces: Workspaces, workspace: Workspace, sandbox: Sandbox) -> Survey:
    paths = await workspaces.files(workspace)
    known: dict[str, bytes] = {}

    async def read(names: list[str]) -> dict[str, bytes]:
        wanted = [name for name in dict.fromkeys(names) if name in paths and name not in known]
        known.update(await workspaces.read_many(workspace, wanted))
        return {name: known[name] for name in names if name in known}

    return Survey(paths, read, sandbox.toolchains.which, workspace.as_of)


def within(survey: Survey, directory: str, keep: Callable[[str], bool] = bool) -> Survey:
    """The survey as seen from one of its folders."""
    prefix = f"{directory}/".removeprefix("./")

    async def read(names: list[str]) -> dict[str, bytes]:
        paths = {name: posixpath.normpath(prefix + name) for name in names}
        found = await survey.read(list(paths.values()))
        return {name: found[path] for name, path in paths.items() if path in found}

    inside = (path.removeprefix(prefix) for path in survey.paths if path.startswith(prefix) and keep(path))
    return survey._replace(paths=dict.fromkeys(inside), read=read)


async def find_suites(config: Config, survey: Survey) -> list[Suite]:
    """At least one, whose test command is empty if there are no tests to be found."""
    suites = await plan_suites(config, survey)
    return [await equipped(suite, survey, is_needed=len(suites) == 1 or not suite.is_guess) for suite in suites]


async def equipped(suite: Suite, survey: Survey, is_needed: bool) -> Suite:
    """Gives the suite the toolchain that its project wants. One that lacks it need not stop the other suites."""
    choose = language_of_runner(suite.runner).toolchain
    try:
        return suite._replace(toolchain=await choose(within(survey, suite.directory))) if choose else suite
    except RebutError as error:
        if is_needed:
            raise
        return suite._replace(setup=f"echo {shlex.quote(error.cause)}; exit 1")


async def plan_suites(config: Config, survey: Survey) -> list[Suite]:
    if config.names_commands:
        given = config.suites or {config.directory: config}
        return named([suite for name, own in given.items() for suite in await configured(name, own, survey)])
    suites = [suite for language in LANGUAGES for suite in await discover(language, survey)]
    tested = [suite for suite in suites if has_tests(suite.runner, within(survey, suite.directory).paths)]
    return named(sorted(tested, key=lambda suite: suite.depth) or suites[:1] or [untested(".", config)])


def named(suites: list[Suite]) -> list[Suite]:
    """Tells the suites of one name apart, by their runners and then by number."""
    shared, seen, renamed = Counter(suite.name for suite in suites), Counter[str](), []
    for suite in suites:
        name = suite.name
        if name == "." or shared[name] > 1:
            name = f"{name} {suite.runner.name}".removeprefix(". ")
        seen[name] += 1
        renamed.append(suite._replace(name=name if seen[name] == 1 else f"{name} {seen[name]}"))
    return renamed


def untested(name: str, config: SuiteConfig) -> Suite:
    return Suite(name, config.directory, config.setup or "", "", JUnit(), "no tests were detected", config.directory)


def has_tests(runner: Runner, paths: Iterable[str]) -> bool:
    return not runner.modules or any(re.search(runner.modules, path) for path in paths)


async def configured(name: str, config: SuiteConfig, survey: Survey) -> list[Suite]:
    directory, inside = config.directory, within(survey, config.directory)
    if directory != "." and not inside.paths:
        raise RebutError(f"{CONFIG_FILE} names the directory {directory}, which holds no files.", "Mend `directory`.")
    if config.test:
        suites = [await complete(config, config.test, inside)]
    else:
        found = [await detect(language, directory, inside) for language in LANGUAGES]
        tested = [suites for suites in found if suites and has_tests(suites[0].runner, inside.paths)]
        suites = next(filter(None, tested + found), [untested(name, config)])
    if config.setup is not None:
        return [suite._replace(name=name, setup=config.setup) for suite in suites]
    return [await in_workspace(suite._replace(name=name), survey) for suite in suites]


async def discover(language: Language, survey: Survey) -> list[Suite]:
    """The suites of one language: at the top of the repository, and in each folder with a project's manifest."""
    marks = globs(language.project_files.split() or ["/"])
    manifests = (path for path in survey.paths if marks.match(posixpath.basename(path)) and is_manifest(path))
    marked = {posixpath.dirname(path) or "." for path in manifests}
    folders = sorted({"."} | {folder for folder in marked if not NO_PROJECT.search(folder)})
    if len(folders) > MAX_PROJECTS:
        raise RebutError(f"There are over {MAX_PROJECTS} projects here.", f"Name the suites in {CONFIG_FILE}.")
    suites = await discover_in(".", folders, language, survey)
    return [(await in_workspace(suite, survey))._replace(is_guess=True) for suite in suites]


async def discover_in(folder: str, projects: list[str], language: Language, survey: Survey) -> list[Suite]:
    """The suites of one project, and those of the projects inside it that its own command does not stand for."""
    found = await detect(language, folder, within(survey, folder))
    below = [other for other in projects if PurePosixPath(folder) in PurePosixPath(other).parents]
    prefixes = tuple(f"{other}/" for other in below)
    own = within(survey, folder, lambda path: not path.startswith(prefixes))
    is_tested = bool(found) and has_tests(found[0].runner, own.paths)
    if found and (language.nested_projects == "together" or (language.nested_projects == "if tested" and is_tested)):
        return found
    children = (other for other in below if not other.startswith(prefixes))
    inner = [suite for child in children for suite in await discover_in(child, below, language, survey)]
    inner = [suite for suite in inner if has_tests(suite.runner, within(survey, suite.directory).paths)]
    rest = within(survey, folder, lambda path: not any(suite.holds(path) for suite in inner))
    return inner + found if found and (not inner or has_tests(found[0].runner, rest.paths)) else inner


async def detect(language: Language, directory: str, survey: Survey) -> list[Suite]:
    """A suite for each step of the project's tests, under the first runner that finds any."""
    for runner in language.runners:
        if found := await runner.detect(survey):
            steps = [(runner, found.test), *found.further_steps]
            return [detected(directory, found, each, test, first=not n) for n, (each, test) in enumerate(steps)]
    return []


def detected(directory: str, found: Commands, runner: Runner, test: str, first: bool) -> Suite:
    origin = f"{runner.name}, detected from {found.origin}"
    return Suite(directory, directory, found.setup, test, runner, origin, directory, found.checks if first else {})


async def in_workspace(suite: Suite, survey: Survey) -> Suite:
    """Gives a member of a workspace the workspace's set-up and checks."""
    language = language_of_runner(suite.runner)
    setup_of, checks_of = language.workspace_setup, language.workspace_checks
    for root in reversed(PurePosixPath(suite.directory).parents):
        if setup_of and (setup := await setup_of(within(survey, str(root)), posixpath.relpath(suite.directory, root))):
            checks = await checks_of(within(survey, str(root))) if checks_of else {}
            return suite._replace(root=str(root), setup=setup, root_checks=checks)
    return suite


async def complete(config: SuiteConfig, test: str, survey: Survey) -> Suite:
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
    suite = Suite("", config.directory, config.setup or "", test, runner, CONFIG_FILE, config.directory)
    if config.setup is None and (found := await runner.detect(survey)) and found.setup:
        origin = f"{CONFIG_FILE}, with the set-up detected from {found.origin}"
        return suite._replace(setup=found.setup, detected=origin, checks=found.checks)
    return suite
