"""What the Python runners share: what a Python project declares."""

import posixpath
import re
import sys
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from rebut_repo.languages.base import Runner, Survey
from rebut_repo.languages.manifests import Table, dig, parse, parse_ini, strings
from rebut_repo.languages.python.interpreter import Interpreter, find_interpreter, specifiers
from rebut_repo.languages.python.linters import FILES as LINT_FILES
from rebut_repo.languages.python.linters import find_linters
from rebut_repo.languages.python.locks import LOCKERS
from rebut_repo.languages.python.requirements import SCRIPTS, STRINGS, for_tests, lines, quoted

SETTINGS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini")
TEST_MODULE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$|^(tests?/)?test[^/]*\.py$")
REQUIREMENTS = re.compile(r"(?!doc|example|constraints)(([^/]+/)?[^/]*requirements|requirements/)[^/]*\.txt")
IN_TESTS = re.compile(r"(^|/)(tests?/.*|conftest)\.py$")
IMPORT = re.compile(r"^(?:from|import) +(\w+)", re.MULTILINE)
MOST_FILES_READ = 300


@dataclass(frozen=True)
class PythonProject:
    survey: Survey
    texts: dict[str, str]
    """The settings, the top packages' `__init__.py`, and a sample of the tests."""
    tests: list[str]
    pyproject: Table
    lint_settings: dict[str, str]
    interpreter: Interpreter
    scripts: dict[str, str]
    """The files of task runners and of CI."""
    members: dict[str, Table]
    """If it is a uv workspace, the `pyproject.toml` of each member, by folder."""

    @classmethod
    async def find(cls, survey: Survey) -> Self | None:
        tests = sorted(path for path in survey.paths if TEST_MODULE.search(path))
        has_manifest = any(name in survey.paths for name in (*SETTINGS, "requirements.txt"))
        scripts = sum(path.endswith((".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx")) for path in survey.paths)
        modules = sum(path.endswith(".py") for path in survey.paths)
        if not modules or ("package.json" in survey.paths and scripts > modules and not (has_manifest and tests)):
            return None
        if not (has_manifest or tests or modules > scripts):
            return None
        support = [
            path for path in survey.paths if IN_TESTS.search(path) or re.fullmatch(r"(src/)?\w+/__init__.py", path)
        ]
        texts = await read_texts(survey, [*SETTINGS, *support[:MOST_FILES_READ], *tests[:MOST_FILES_READ]])
        requirements = filter(REQUIREMENTS.fullmatch, survey.paths)
        lint_settings = await read_texts(survey, [*SETTINGS, *LINT_FILES, *requirements])
        pyproject = parse(tomllib.loads, (await survey.read(["pyproject.toml"])).get("pyproject.toml"))
        # A script in a project of another language must not make it need a Python.
        interpreter = await find_interpreter(survey) if tests or modules > scripts else Interpreter()
        members = await survey.read([f"{folder}/pyproject.toml" for folder in member_folders(pyproject, survey)])
        tables = {posixpath.dirname(path): parse(tomllib.loads, content) for path, content in members.items()}
        tasks = await read_texts(survey, filter(SCRIPTS.fullmatch, survey.paths))
        return cls(survey, texts, tests, pyproject, lint_settings, interpreter, tasks, tables)

    @property
    def settings(self) -> list[str]:
        return [name for name in SETTINGS if name in self.texts]

    @property
    def origin(self) -> str:
        return ", ".join(self.settings + self.requirement_files()) or "its .py files"

    @property
    def is_package(self) -> bool:
        is_built = "build-system" in self.pyproject or "setup.py" in self.texts
        return is_built and dig(self.pyproject, "tool", "poetry").get("package-mode") is not False

    @property
    def python(self) -> str:
        """Where there is a .venv, it is first on the PATH."""
        has_src = any(path.startswith("src/") and path.endswith(".py") for path in self.survey.paths)
        return "PYTHONPATH=src python3" if has_src and "src/__init__.py" not in self.survey.paths else "python3"

    def mentions(self, pattern: str) -> bool:
        return any(re.search(pattern, text, re.MULTILINE) for text in self.texts.values())

    def needs_nothing(self) -> bool:
        """Whether the tests run on the standard library, with the project neither built nor installed."""
        declared = dig(self.pyproject, "project").get("dependencies") or self.poetry_packages("dependencies")
        built = r"install_requires|ext_modules|package.dir|[_-]scm|hatch-vcs|maturin|importlib.metadata|import metadata"
        own = {part.removesuffix(".py") for path in self.survey.paths for part in path.split("/")}
        imported = {name for path in self.texts.keys() - SETTINGS for name in IMPORT.findall(self.texts[path])}
        foreign = imported - own - sys.stdlib_module_names
        tools = self.checks or self.interpreter.download or self.members
        return not (declared or foreign or tools or self.requirement_files() or self.mentions(built))

    @property
    def lock_file(self) -> str | None:
        return next((name for name in LOCKERS if name in self.survey.paths and self.pyproject), None)

    @property
    def manifests(self) -> list[Table]:
        """Its own, and those of the members of its workspace."""
        return [self.pyproject, *self.members.values()]

    @property
    def linters(self) -> dict[str, str]:
        return find_linters(self.lint_settings, self.survey.paths)

    @property
    def checks(self) -> dict[str, str]:
        return self.linters | ({self.lock_file: LOCKERS[self.lock_file].check} if self.lock_file else {})

    def all_extras(self) -> dict[str, list[str]]:
        """With their packages, where those can be read."""
        script = self.texts.get("setup.py", "").partition("extras_require")[2]
        extras = {name: quoted(its) for name, its in re.findall(rf"""["'](\w+)["']\s*:\s*(?:\[{STRINGS})?""", script)}
        extras |= {name: lines(text) for name, text in self.ini("setup.cfg", "options.extras_require").items()}
        for table in ("tool poetry extras", "tool flit metadata requires-extra", "project optional-dependencies"):
            extras |= lists(self.pyproject, *table.split())
        return extras

    def extras(self) -> list[str]:
        names = list(self.all_extras())
        named_by_tox = self.ini("tox.ini", "testenv").get("extras", "").replace(",", " ").split()
        chosen = for_tests(names) + [name for name in named_by_tox if name in names]
        for member in self.members.values():
            chosen += for_tests(list(dig(member, "project", "optional-dependencies")))
        return list(dict.fromkeys(chosen))

    def groups(self) -> list[str]:
        chosen = (for_tests(list(dig(manifest, "dependency-groups"))) for manifest in self.manifests)
        return list(dict.fromkeys(name for names in chosen for name in names))

    def requirement_files(self) -> list[str]:
        files = sorted(filter(REQUIREMENTS.fullmatch, self.survey.paths))
        return [path for path in files if path in ("requirements.txt", "requirements/base.txt")] + for_tests(files)

    def poetry_test_groups(self) -> list[str]:
        return for_tests(list(dig(self.pyproject, "tool", "poetry", "group")))

    def poetry_groups(self) -> list[str]:
        groups = self.poetry_test_groups()
        packages = [package for group in groups for package in self.poetry_packages("group", group, "dependencies")]
        return packages or self.poetry_packages("dev-dependencies")

    def poetry_packages(self, *keys: str) -> list[str]:
        """As requirements. Of several constraints for one package, none is taken."""
        packages = []
        for name, given in dig(self.pyproject, "tool", "poetry", *keys).items():
            fields = given if isinstance(given, dict) else {"version": given if isinstance(given, str) else ""}
            extras = f"[{','.join(strings(fields, 'extras'))}]" if fields.get("extras") else ""
            if name != "python" and not fields.get("optional"):
                packages.append(name + extras + specifiers(str(fields.get("version", "")))[-1])
        return packages

    def ini(self, path: str, section: str) -> Table:
        return dig(parse(parse_ini, self.texts.get(path, "").encode()), section)


async def read_texts(survey: Survey, paths: Iterable[str]) -> dict[str, str]:
    return {path: content.decode("utf-8-sig", "replace") for path, content in (await survey.read([*paths])).items()}


def lists(table: Table, *keys: str) -> dict[str, list[str]]:
    return {name: strings(dig(table, *keys), name) for name in dig(table, *keys)}


def member_folders(pyproject: Table, survey: Survey) -> list[str]:
    def is_among(key: str, folder: str) -> bool:
        patterns = map(posixpath.normpath, strings(dig(pyproject, "tool", "uv", "workspace"), key))
        deep = (each for each in patterns if "**" in each or each.count("/") == folder.count("/"))
        return any(fnmatchcase(folder, pattern) for pattern in deep)

    folders = (posixpath.dirname(path) for path in survey.paths if path.endswith("/pyproject.toml"))
    return sorted(folder for folder in folders if is_among("members", folder) and not is_among("exclude", folder))


class PythonRunner(Runner):
    plants_inside = True

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str]:
        """A TestCase, which is collected whatever names a project has chosen for its classes."""
        folder, file = posixpath.split(beside)
        stem = f"{name}_{file}" if file.endswith(("_test.py", "_tests.py")) else f"{file.removesuffix('.py')}_{name}.py"
        method = f"    def test_{name}(self):\n        self.assertEqual(1 + 1, 3)\n"
        return posixpath.join(folder, stem), f"import unittest\n\n\nclass Test_{name}(unittest.TestCase):\n{method}"
