"""Which of a repository's files are source, tests, runner settings, manifests and docs."""

import posixpath
import re
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Literal

from rebut_repo.languages.base import Runner, globs
from rebut_repo.languages.registry import language_of, words
from rebut_repo.project.config import CONFIG_FILE, Config
from rebut_shared.path_patterns import PathPatterns

Kind = Literal["source", "test", "settings", "manifest", "docs"]

CODE = tuple(words("suffixes"))
MANIFEST = globs(words("manifests"))
SETTINGS = globs([CONFIG_FILE, *words("settings")])
RUNNER_MODULES = words("runner_modules")
TEST_MODULE = globs(words("test_files"))
TEST_SUPPORT = globs(words("test_support"))
# Deeper down, such a name may be a library's gift to its users' tests.
TOP_TEST_SUPPORT = re.compile(r"(test(ing)?[_-]?(util|helper|support)s?|testing[_-]tools)(\.\w+)?", re.IGNORECASE)
TEST_FOLDERS = {"tests", "__tests__", "testdata", "__snapshots__", "__mocks__", "__fixtures__"}
# Libraries ship source under these names too, so they count only where they hold tests.
MAYBE_TEST_FOLDERS = {"test", "testing", "spec", "specs", "e2e", "unittests", "integration_tests"}
DOCS = re.compile(r"(README|CHANGELOG|CHANGES|HISTORY|NEWS|LICEN[CS]E|AUTHORS|CONTRIBUTING)(\.md|\.rst|\.txt)?$")
DOCS_FOLDERS = {"docs", "doc", "changelog.d", ".changeset"}
CALLED = re.compile(
    r"(?:(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:\S*(?:sh|python[\d.]*|node|tsx|perl|ruby)\s+(?:-[eux]+\s+)?)?"
    r"|\s(?:-c|-r|--config[\w-]*|--require|--import|--file|--rcfile)[=\s])([\w./@+-]+)"
)
TASK_FILES = {"make": ("Makefile", "GNUmakefile", "makefile"), "just": ("justfile", "Justfile")}


def is_manifest(path: str) -> bool:
    """Each new checkout asks this of every file, so most get their answer at once."""
    if not MANIFEST.match(path.rpartition("/")[2]) and "requirements/" not in path:
        return False
    file = PurePosixPath(path)
    if file.suffix in (".txt", ".in") and (MANIFEST.match(file.name) or file.parent.name == "requirements"):
        return len(file.parts) <= 2 or not TEST_FOLDERS.intersection(file.parts[:-2])
    return bool(MANIFEST.match(file.name)) and not {"test", "fixtures", *TEST_FOLDERS}.intersection(file.parts)


def named_files(commands: Iterable[str], directory: str, paths: Collection[str]) -> set[str]:
    """The repository's files that the commands mention."""
    named = [word for command in commands for word in re.findall(r"[\w./@+-]+", command)]
    named += [name for word in named for name in TASK_FILES.get(word, ())]
    return {path for word in named if (path := posixpath.normpath(f"{directory}/{word}")) in paths}


def called_files(commands: Iterable[str], directory: str, paths: Collection[str]) -> set[str]:
    """The scripts and settings among those. A command may also name the source that it lints or takes doctests from."""
    return named_files((word for command in commands for word in CALLED.findall(command)), directory, paths)


class Layout:
    """Tells the kind of a file. It is drawn from the base commit, so that a change cannot choose how it is split."""

    def __init__(
        self, config: Config, paths: Collection[str], scripts: Collection[str] = (), directories: Iterable[str] = ()
    ) -> None:
        self.directories = set(map(PurePosixPath, [config.directory, *directories]))
        self.paths, self.scripts = paths, scripts
        self.tests = PathPatterns(config.test_paths)
        self.sources = PathPatterns(config.source_paths)
        self.kind = cache(self._kind)

    @cached_property
    def folders(self) -> dict[PurePosixPath, bool]:
        """Each folder, and whether a file named as a test lies anywhere under it."""
        with_tests = {posixpath.dirname(path) for path in self.paths if TEST_MODULE.match(posixpath.basename(path))}
        names = [*set(map(posixpath.dirname, self.paths)) - with_tests, *with_tests]
        return {folder: name in with_tests for name in names for folder in lineage(name)}

    def _kind(self, path: str) -> Kind:
        file = PurePosixPath(path)
        top = next((folder for folder in file.parents if folder in self.directories), PurePosixPath())
        parts = file.relative_to(top).parts
        if path != CONFIG_FILE and self.sources.match(path):
            return "source"
        if self.tests.match(path):
            return "test"
        if is_manifest(path):
            return "manifest"
        if SETTINGS.match(file.name) or parts[0].removesuffix(".py") in RUNNER_MODULES:
            return "settings"
        language = language_of(path)
        if language.test_folders and re.search(language.test_folders, path):
            return "test"
        if language.source_folders and re.search(language.source_folders, path):
            return "source"
        is_named = TEST_MODULE.match(file.name) or TEST_SUPPORT.match(file.name) or parts == ("test.py",)
        if (
            is_named
            or TOP_TEST_SUPPORT.fullmatch(parts[0])
            or any(self._holds_tests(each, top) for each in file.parents)
        ):
            return "test"
        if path in self.scripts:
            return "settings"
        is_prose = len(parts) == 1 and file.suffix in (".md", ".rst", ".adoc")
        return "docs" if is_prose or DOCS.match(file.name) or parts[0] in DOCS_FOLDERS else "source"

    def is_test_module(self, path: str, runner: Runner) -> bool:
        """Whether the runner would collect tests from the file, as opposed to its being their support or data."""
        is_named = re.search(runner.modules, path) if runner.modules else TEST_MODULE.match(posixpath.basename(path))
        return bool(is_named) and self.kind(path) == "test"

    def _holds_tests(self, folder: PurePosixPath, top: PurePosixPath) -> bool:
        if top.is_relative_to(folder):
            return False
        if folder.name not in MAYBE_TEST_FOLDERS:
            return folder.name in TEST_FOLDERS
        above = folder.parent
        is_in_package = above != top and above.name != "src" and above.parent.name != "packages"
        is_usual = folder.name == "test" and (folder not in self.folders or not is_in_package)
        return is_usual or self.folders.get(folder, False)


def lineage(folder: str) -> list[PurePosixPath]:
    return [PurePosixPath(folder), *PurePosixPath(folder).parents]
