"""What the Python runners share: how a Python project installs what its tests need."""

import posixpath
import re
import shlex
import sys
import tomllib
from dataclasses import dataclass
from typing import Self

from rebut_repo.languages.base import Runner, Survey
from rebut_repo.languages.manifests import Table, dig, parse, parse_ini, strings
from rebut_repo.languages.python.interpreter import Interpreter, find_interpreter, specifiers
from rebut_repo.languages.python.linters import FILES as LINT_FILES
from rebut_repo.languages.python.linters import find_linters, requirement
from rebut_repo.languages.python.locks import LOCKERS, locked

SETTINGS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini")
TEST_MODULE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$|^(tests?/)?test[^/]*\.py$")
REQUIREMENTS = re.compile(r"(?!doc|example|constraints)(([^/]+/)?[^/]*requirements|requirements/)[^/]*\.txt")
IN_TESTS = re.compile(r"(^|/)(tests?/.*|conftest)\.py$")
FOR_TESTS = re.compile(r"(?<![a-z])(test(s|ing)?|pytest)(?![a-z])")
FOR_DEVELOPMENT = re.compile(r"(?<![a-z])dev(el|elop|elopment)?(?![a-z])")
IMPORT = re.compile(r"^(?:from|import) +(\w+)", re.MULTILINE)
MOST_FILES_READ = 300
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


@dataclass(frozen=True)
class PythonProject:
    survey: Survey
    texts: dict[str, str]
    """The settings, the top packages' `__init__.py`, and a sample of the tests."""
    tests: list[str]
    pyproject: Table
    lint_settings: dict[str, str]
    interpreter: Interpreter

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
        contents = await survey.read([*SETTINGS, *support[:MOST_FILES_READ], *tests[:MOST_FILES_READ]])
        texts = {path: content.decode("utf-8-sig", "replace") for path, content in contents.items()}
        lint_files = await survey.read([*SETTINGS, *LINT_FILES, *filter(REQUIREMENTS.fullmatch, survey.paths)])
        lint_settings = {path: content.decode("utf-8-sig", "replace") for path, content in lint_files.items()}
        pyproject = parse(tomllib.loads, contents.get("pyproject.toml"))
        # A script in a project of another language must not make it need a Python.
        interpreter = await find_interpreter(survey) if tests or modules > scripts else Interpreter()
        return cls(survey, texts, tests, pyproject, lint_settings, interpreter)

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
        tools = self.checks or self.interpreter.download
        return not (declared or foreign or tools or self.requirement_files() or self.mentions(built))

    def setup(self, *runner: str) -> str:
        extras, groups = self.extras(), for_tests(list(dig(self.pyproject, "dependency-groups")))
        signs = TEST_TOOLS.items()
        tools = [*runner, *(name for name, sign in signs if self.mentions(sign) and (runner or "pytest" not in name))]
        if self.lock_file:
            locker, named = LOCKERS[self.lock_file], groups + self.poetry_test_groups()
            steps = [self.make_venv, locker.setup(self.survey.has_program(locker.program), extras, named)]
            tools = [locked(name, self.lint_settings) or name for name in tools]
            return " && ".join([*steps, *self.install(tools), *self.install_linters()])
        wanted = [word for path in self.requirement_files() for word in ("-r", path)]
        wanted += [f"--group={name}" for name in groups] + self.poetry_groups()
        if not (extras or groups or any(map(FOR_TESTS.search, wanted))):
            wanted += self.tox_packages()
        if self.is_package:
            wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
        else:
            project = dig(self.pyproject, "project")
            wanted += [*strings(project, "dependencies"), *self.poetry_packages("dependencies")]
            wanted += [each for name in extras for each in strings(dig(project, "optional-dependencies"), name)]
        upgrade = self.install(["pip>=25.1"] if groups else [])
        return " && ".join([self.make_venv, *upgrade, *self.install(wanted + tools), *self.install_linters()])

    @property
    def make_venv(self) -> str:
        plain, fetched = (
            "python3 -m venv .venv",
            f"uv venv --quiet --seed --python {shlex.quote(self.interpreter.download)} .venv",
        )
        if not self.interpreter.download:
            return plain
        return f"{{ {fetched} || {plain}; }}" if self.interpreter.is_usable else fetched

    def install(self, packages: list[str]) -> list[str]:
        return [f".venv/bin/pip install --quiet {shlex.join(packages)}"] if packages else []

    def install_linters(self) -> list[str]:
        """One that cannot be installed is a check that is not run, and no failure of the set-up."""
        programs = dict.fromkeys(name.split()[0] for name in self.linters)
        wanted = [requirement(program, self.lint_settings) for program in programs]
        return [f"{{ .venv/bin/pip install --no-compile --quiet {shlex.join(wanted)} || true; }}"] if wanted else []

    @property
    def lock_file(self) -> str | None:
        return next((name for name in LOCKERS if name in self.survey.paths and self.pyproject), None)

    @property
    def linters(self) -> dict[str, str]:
        return find_linters(self.lint_settings, self.survey.paths)

    @property
    def checks(self) -> dict[str, str]:
        return self.linters | ({self.lock_file: LOCKERS[self.lock_file].check} if self.lock_file else {})

    def extras(self) -> list[str]:
        names = [
            *dig(self.pyproject, "project", "optional-dependencies"),
            *self.ini("setup.cfg", "options.extras_require"),
        ]
        names += re.findall(r"""["'](\w+)["']\s*:""", self.texts.get("setup.py", "").partition("extras_require")[2])
        named_by_tox = self.ini("tox.ini", "testenv").get("extras", "").replace(",", " ").split()
        return list(dict.fromkeys(for_tests(names) + [name for name in named_by_tox if name in names]))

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

    def tox_packages(self) -> list[str]:
        """The `deps` in tox.ini, but for those that only some of its environments get."""
        lines = (line.partition("#")[0].strip() for line in self.ini("tox.ini", "testenv").get("deps", "").splitlines())
        return [line for line in lines if re.fullmatch(r"\w[^:{}]*", line)]

    def ini(self, path: str, section: str) -> Table:
        return dig(parse(parse_ini, self.texts.get(path, "").encode()), section)


def for_tests(names: list[str]) -> list[str]:
    """Of some extras, groups or files, the plainest one for tests, or else for development. Of 36 and 39, it is 39."""
    fitting = list(filter(FOR_TESTS.search, names)) or list(filter(FOR_DEVELOPMENT.search, names))
    return sorted(sorted(fitting, reverse=True), key=len)[:1]


class PythonRunner(Runner):
    plants_inside = True

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str]:
        """A TestCase, which is collected whatever names a project has chosen for its classes."""
        folder, file = posixpath.split(beside)
        stem = f"{name}_{file}" if file.endswith(("_test.py", "_tests.py")) else f"{file.removesuffix('.py')}_{name}.py"
        method = f"    def test_{name}(self):\n        self.assertEqual(1 + 1, 3)\n"
        return posixpath.join(folder, stem), f"import unittest\n\n\nclass Test_{name}(unittest.TestCase):\n{method}"
