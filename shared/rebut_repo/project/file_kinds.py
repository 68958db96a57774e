"""Which of a repository's files are source, tests, runner settings, manifests and docs."""

import posixpath
import re
from collections.abc import Collection, Iterable
from fnmatch import translate
from pathlib import PurePosixPath
from typing import Literal

from pathspec import GitIgnoreSpec

from rebut_repo.project.config import CONFIG_FILE, Config

Kind = Literal["source", "test", "settings", "manifest", "docs"]


def names(*globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)))


MANIFEST = names(
    *("pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in", "Pipfile", "Pipfile.lock", ".python-version"),
    *("*requirements*.txt", "*requirements*.in", "constraints*.txt", "uv.lock", "uv.toml", "poetry.lock", "pdm.lock"),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-*.yaml", ".npmrc", ".yarnrc*"),
    *("bun.lock*", "go.mod", "go.sum", "go.work", "go.work.sum", "Cargo.toml", "Cargo.lock"),
    *("pom.xml", "*.gradle", "*.gradle.kts", "Gemfile", "Gemfile.lock", "composer.json", "composer.lock"),
)
SETTINGS = names(
    *(CONFIG_FILE, "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py"),
    *(".coveragerc", "sitecustomize.py", "usercustomize.py", "jest.config.*", "jest.setup.*", "vitest.*.*"),
    *("vite.config.*", ".mocharc*", "mocha.opts", ".nycrc*", ".c8rc*", "node.config.json", "nextest.toml", ".rspec"),
    *("ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", ".flake8", ".eslintrc*", "eslint.config.*", ".golangci.*"),
)
# At the top of a project, these would be imported in place of the test runner.
RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "unittest"}
TEST_MODULE = names(
    *("test_*.py", "*_test.py", "tests.py", "*_test.go", "*Test.java", "*_spec.rb", "*_test.rb"),
    *(f"{stem}.{end}" for stem in ("*[._-]test", "*.spec", "test") for end in ("[jt]s", "[cm][jt]s", "[jt]sx")),
)
TEST_SUPPORT = names("conftest.py", "*.golden", "*.snap", "*.snapshot", "*.ambr", "setupTests.*", "*.test-d.ts")
# Deeper down, such a name may be a library's gift to its users' tests.
TOP_TEST_SUPPORT = re.compile(r"(test(ing)?[_-]?(util|helper|support)s?|testing[_-]tools)(\.\w+)?", re.IGNORECASE)
TEST_FOLDERS = {"tests", "__tests__", "testdata", "__snapshots__", "__mocks__", "__fixtures__"}
# Libraries ship source under these names too, so they count only where they hold tests.
MAYBE_TEST_FOLDERS = {"test", "testing", "spec", "specs", "e2e", "unittests", "integration_tests"}
DOCS = names(
    *(
        f"{stem}{end}"
        for stem in ("README", "CHANGELOG", "CHANGES", "HISTORY", "NEWS", "LICEN[CS]E", "AUTHORS", "CONTRIBUTING")
        for end in ("", ".md", ".rst", ".txt")
    )
)
DOCS_FOLDERS = {"docs", "doc", "changelog.d", ".changeset"}
CALLED = re.compile(
    r"(?:(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:\S*(?:sh|python[\d.]*|node|tsx|perl|ruby)\s+(?:-[eux]+\s+)?)?"
    r"|\s(?:-c|-r|--config[\w-]*|--require|--import|--file|--rcfile)[=\s])([\w./@+-]+)"
)
CODE = (
    *(".py", ".pyi", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".go"),
    *(".rs", ".java", ".kt", ".rb", ".php", ".cs", ".c", ".cpp", ".h", ".vue", ".svelte"),
)
TASK_FILES = {"make": ("Makefile", "GNUmakefile", "makefile"), "just": ("justfile", "Justfile")}


def is_code(path: str) -> bool:
    return path.endswith(CODE)


def is_manifest(path: str) -> bool:
    file = PurePosixPath(path)
    if file.suffix in (".txt", ".in") and (MANIFEST.match(file.name) or file.parent.name == "requirements"):
        return len(file.parts) <= 2 or not TEST_FOLDERS.intersection(file.parts[:-2])
    return bool(MANIFEST.match(file.name)) and not {"test", "fixtures", *TEST_FOLDERS}.intersection(file.parts)


def named_files(commands: Iterable[str], directory: str, paths: Collection[str]) -> set[str]:
    """The repository's files that the commands mention."""
    words = [word for command in commands for word in re.findall(r"[\w./@+-]+", command)]
    words += [name for word in words for name in TASK_FILES.get(word, ())]
    return {path for word in words if (path := posixpath.normpath(f"{directory}/{word}")) in paths}


def called_files(commands: Iterable[str], directory: str, paths: Collection[str]) -> set[str]:
    """The scripts and settings among those. A command may also name the source that it lints or takes doctests from."""
    return named_files((word for command in commands for word in CALLED.findall(command)), directory, paths)


class Layout:
    """Drawn from the base commit, so that a change cannot choose how it is split."""

    def __init__(self, config: Config, paths: Collection[str], scripts: Collection[str] = ()) -> None:
        self.directory = PurePosixPath(config.directory)
        self.scripts = scripts
        self.tests = GitIgnoreSpec.from_lines(config.test_paths)
        self.sources = GitIgnoreSpec.from_lines(config.source_paths)
        self.folders = {folder for name in set(map(posixpath.dirname, paths)) for folder in lineage(name)}
        modules = (path for path in paths if TEST_MODULE.match(posixpath.basename(path)))
        self.folders_with_tests = {folder for path in modules for folder in lineage(posixpath.dirname(path))}

    def kind(self, path: str) -> Kind:
        file = PurePosixPath(path)
        parts = file.relative_to(self.directory).parts if self.directory in file.parents else file.parts
        if path != CONFIG_FILE and self.sources.match_file(path):
            return "source"
        if self.tests.match_file(path):
            return "test"
        if is_manifest(path):
            return "manifest"
        if SETTINGS.match(file.name) or parts[0].removesuffix(".py") in RUNNER_MODULES:
            return "settings"
        is_named = TEST_MODULE.match(file.name) or TEST_SUPPORT.match(file.name) or parts == ("test.py",)
        if is_named or TOP_TEST_SUPPORT.fullmatch(parts[0]) or any(map(self._holds_tests, file.parents)):
            return "test"
        if path in self.scripts:
            return "settings"
        is_prose = len(parts) == 1 and file.suffix in (".md", ".rst", ".adoc")
        return "docs" if is_prose or DOCS.match(file.name) or parts[0] in DOCS_FOLDERS else "source"

    def _holds_tests(self, folder: PurePosixPath) -> bool:
        if self.directory.is_relative_to(folder):
            return False
        if folder.name in MAYBE_TEST_FOLDERS:
            is_usual = folder.name == "test" and (folder not in self.folders or not self._in_package(folder))
            return is_usual or folder in self.folders_with_tests
        return folder.name in TEST_FOLDERS

    def _in_package(self, folder: PurePosixPath) -> bool:
        return (
            folder.parent != self.directory and folder.parent.name != "src" and folder.parent.parent.name != "packages"
        )


def lineage(folder: str) -> list[PurePosixPath]:
    return [PurePosixPath(folder), *PurePosixPath(folder).parents]
