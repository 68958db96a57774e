"""The languages that Rebut knows. The first runner that detects a project, or recognises a command, has it."""

from importlib import import_module
from pathlib import PurePosixPath

from rebut_repo.languages.base import Language, Runner
from rebut_repo.languages.junit import OTHER

FOLDERS = ("go", "python", "javascript", "rust", "java")

LANGUAGES: list[Language] = [import_module(f"{__package__}.{name}.language").LANGUAGE for name in FOLDERS]
RUNNERS = [runner for language in LANGUAGES for runner in language.runners]


def words(field: str) -> list[str]:
    """The words that any language has in one of its fields."""
    return [word for language in (*LANGUAGES, OTHER) for word in getattr(language, field).split()]


def language_of(path: str) -> Language:
    suffix = PurePosixPath(path).suffix
    return next((language for language in LANGUAGES if suffix in language.suffixes.split()), OTHER)


def language_of_runner(runner: Runner) -> Language:
    return next((language for language in LANGUAGES if runner in language.runners), OTHER)
