"""The command that installs a Python project, and what its tests and checks need."""

import re
import shlex
import sys
from collections.abc import Mapping
from datetime import date, timedelta

import tomli_w

from rebut_repo.languages.manifests import dig, strings
from rebut_repo.languages.python.interpreter import Interpreter
from rebut_repo.languages.python.linters import find_linters, requirement
from rebut_repo.languages.python.locks import LOCKERS, locked
from rebut_repo.languages.python.project import IMPORT, IN_TESTS, REQUIREMENTS, PythonProject, lists
from rebut_repo.languages.python.requirements import (
    FOR_TESTS,
    Elsewhere,
    for_tests,
    installable,
    lines,
    name_of,
    provides,
)
from rebut_repo.languages.toolchains import version_of

PIP = ".venv/bin/pip install"
# Files in a local folder have no date, and a new pytest from there would meet old plugins.
NO_FOLDERS = "PIP_FIND_LINKS= PIP_EXTRA_INDEX_URL=${PIP_EXTRA_INDEX_URL%%file:*}"
ANY_IMPORT = re.compile(r"""(?:^[ \t]*(?:from|import) +|importorskip\(\s*["'])(\w+)""", re.MULTILINE)
# Tools that tests often use and no manifest names. An import alone is never taken for a package's name.
TEST_TOOLS = {
    "hypothesis": r"^(from|import) hypothesis\b",
    "freezegun": r"^(from|import) freezegun\b",
    "mock": r"^(from|import) mock\b",
    "pytest-mock": r"[(,]\s*mocker\b",
    "pytest-asyncio": r"pytest\.mark\.asyncio|^\s*asyncio_mode\b",
    "pytest-cov": r"--cov\b",
    "pytest-django": r"^\s*DJANGO_SETTINGS_MODULE\b|pytest\.mark\.django_db",
    "pytest-timeout": r"--timeout\b",
    "pytest-xdist": r"--numprocesses|-n ?auto\b",
}


def setup_command(project: PythonProject, *runner: str) -> str:
    signs = TEST_TOOLS.items()
    tools = [*runner, *(name for name, sign in signs if project.mentions(sign) and (runner or "pytest" not in name))]
    lock_file = "uv.lock" if project.members else project.lock_file
    steps = from_lock_file(project, lock_file, tools) if lock_file else with_pip(project, tools)
    return " && ".join([make_venv(project.interpreter), *steps])


def make_venv(interpreter: Interpreter) -> str:
    plain = "python3 -m venv .venv"
    if not interpreter.download:
        return plain
    fetched = f"uv venv --quiet --seed --python {shlex.quote(interpreter.download)} .venv"
    return f"{{ {fetched} || {plain}; }}" if interpreter.is_usable else fetched


def from_lock_file(project: PythonProject, lock_file: str, tools: list[str]) -> list[str]:
    locker, extras, groups = LOCKERS[lock_file], project.extras(), project.groups() + project.poetry_test_groups()
    # Another extra or group may conflict with these, so only its packages are taken.
    imported = [locked(re.split(r"[^\w.-]", each)[0].lower(), project.lint_settings) for each in undeclared(project)]
    sync = locker.setup(project.survey.has_program(locker.program), extras, groups)
    return [
        f"{sync} --all-packages" if project.members else sync,
        *install(PIP, [locked(name, project.lint_settings) or name for name in tools]),
        *try_each(PIP, [each for each in imported if each]),
        *try_linters(PIP, project),
    ]


def with_pip(project: PythonProject, tools: list[str]) -> list[str]:
    """What is declared comes last, so that nothing replaces it: a linter may itself depend on the project."""
    extras, groups = project.extras(), project.groups()
    wanted = [word for path in project.requirement_files() for word in ("-r", path)]
    wanted += [f"--group={name}" for name in groups] + project.poetry_groups()
    if project.is_package:
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    else:
        wanted += strings(dig(project.pyproject, "project"), "dependencies") + project.poetry_packages("dependencies")
        wanted += [each for name in extras for each in project.all_extras()[name]]
    pip, first = PIP, install(PIP, ["pip>=25.1"] if groups else [])
    if day := last_day(project):
        # An index may give no dates, and a release that the project asks for may be younger.
        dated = f'pip_install() {{ {NO_FOLDERS} {PIP} --uploaded-prior-to={day} "$@" || {PIP} "$@"; }}'
        pip, first = "pip_install", [dated, *install(PIP, ["--no-compile", "--upgrade", "pip"])]
    return [*first, *try_linters(pip, project), *try_each(pip, undeclared(project)), *install(pip, wanted + tools)]


def last_day(project: PythonProject) -> date | None:
    """The first whose releases are too new for the change. Packages must still know the interpreter."""
    if not project.survey.as_of:
        return None
    chosen = project.interpreter.toolchain
    python = chosen.file if chosen else project.survey.which("python3")
    _, minor, *_ = (python and not project.interpreter.download and version_of(python)) or (3, 0, 0)
    # Python 3.9 came out in October 2020, and each later one a year after the last.
    return max(project.survey.as_of + timedelta(days=1), date(2012 + max(minor, 9), 3, 1))


def undeclared(project: PythonProject) -> list[str]:
    """What the tests seem to need beyond the extra, group or file for them, of the packages that the project names."""
    elsewhere = Elsewhere.of(project.texts | project.scripts, project.pyproject)
    extras, groups = project.all_extras(), lists(project.pyproject, "dependency-groups")
    files = {path: lines(text) for path, text in project.lint_settings.items() if REQUIREMENTS.fullmatch(path)}
    chosen = [(extras, project.extras()), (groups, project.groups()), (files, project.requirement_files())]
    declared = strings(dig(project.pyproject, "project"), "dependencies") + project.poetry_groups()
    declared += [each for table, names in chosen for name in names for each in table.get(name, [])]
    own = {name_of(str(dig(manifest, "project").get("name", ""))) for manifest in project.manifests}
    taken = {*map(name_of, declared), *own}

    found = []
    if not (project.extras() or project.groups() or any(map(FOR_TESTS.search, project.requirement_files()))):
        plugins = [each for each in elsewhere.sometimes if name_of(each).startswith("pytest_")]
        found = elsewhere.always or plugins + for_tests([each for each in elsewhere.sometimes if each[0] == "-"])
        found = [each for each in found if each[0] != "-" or each[2:] not in project.requirement_files()]
    named = [*elsewhere.sometimes, *flat(groups), *flat(files), *flat(used_extras(project, extras))]
    for modules, packages in ((imports(project, ANY_IMPORT), named), (imports(project, IMPORT), flat(extras))):
        found += [each for each in installable(packages) if provides(each, modules)]
    # Of several versions, as in a matrix of environments, the first.
    by_name = {each if each[0] == "-" else name_of(each): each for each in reversed(found)}
    return sorted(each for name, each in by_name.items() if name not in taken)


def used_extras(project: PythonProject, extras: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Those that the project's scripts install. Another may weigh gigabytes, for tests that are meant to be skipped."""
    text = "\n".join(
        [*project.scripts.values(), *(project.texts.get(name, "") for name in ("tox.ini", "pyproject.toml"))]
    )
    places = re.findall(
        r"\.\[[\w, -]+\]|(?:--extras?|-E)[= ]\S+|^(?:extras|features) *=.*(?:\n[ \t].*)*", text, re.MULTILINE
    )
    words = set(re.findall(r"[\w-]+", " ".join(places)))
    return {name: its for name, its in extras.items() if name in words or "all" in words or "--all-extras" in text}


def imports(project: PythonProject, pattern: re.Pattern[str]) -> set[str]:
    tests = (text for path, text in project.texts.items() if path in project.tests or IN_TESTS.search(path))
    return {name.lower() for text in tests for name in pattern.findall(text)} - sys.stdlib_module_names - {"pytest"}


def flat(table: Mapping[str, list[str]]) -> list[str]:
    return [each for packages in table.values() for each in packages]


def install(pip: str, packages: list[str]) -> list[str]:
    return [f"{pip} --quiet {shlex.join(packages)}"] if packages else []


def try_each(pip: str, packages: list[str]) -> list[str]:
    """They are guesses, so one that cannot be installed neither fails the set-up nor keeps the others out."""
    words = shlex.join(packages)
    apart = f'for each in {words}; do {pip} --quiet "$each" || true; done' if len(packages) > 1 else "true"
    return [f"{{ {pip} --quiet {words} || {apart}; }}"] if packages else []


def try_linters(pip: str, project: PythonProject) -> list[str]:
    """One that cannot be installed is a check that is not run, and no failure of the set-up."""
    of_members = find_linters({name: tomli_w.dumps(table) for name, table in project.members.items()}, ())
    programs = dict.fromkeys(name.split()[0] for name in project.linters | of_members)
    wanted = [requirement(program, project.lint_settings) for program in programs]
    return [f"{{ {pip} --no-compile --quiet {shlex.join(wanted)} || true; }}"] if wanted else []
