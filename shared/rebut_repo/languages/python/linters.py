"""The linters and type checkers that a Python project configures."""

import re
import shlex
from collections.abc import Collection, Mapping

from rebut_repo.languages.python.locks import LOCKERS, locked

FILES = ("ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", ".flake8", ".pre-commit-config.yaml", *LOCKERS)
SIGNS = {
    "ruff": r"^\[tool\.ruff\b|^==> \.?ruff\.toml",
    "ruff format": r"^\[(tool\.ruff\.)?format\]|\bid: ruff-format\b",
    "flake8": r"^\[flake8\]",
    "black": r"^\[tool\.black\]",
    "mypy": r"^\[(tool\.)?mypy\]",
}
"""Patterns for the project's settings, in which each file starts with a line `==> NAME`."""
COMMANDS = {
    "ruff": "ruff check --no-fix .",
    "ruff format": "ruff format --check .",
    "flake8": "flake8 --extend-exclude=.venv",
    "black": "black --check .",
    "mypy": "mypy",
}


def find_linters(settings: Mapping[str, str], paths: Collection[str]) -> dict[str, str]:
    """Their commands, by name."""
    text = "".join(f"\n==> {name}\n{content}" for name, content in settings.items() if not name.endswith(".lock"))
    found = {name: COMMANDS[name] for name, sign in SIGNS.items() if re.search(sign, text, re.MULTILINE)}
    if "ruff format" in found:
        found.pop("black", None)
    if "mypy" in found and not re.search(
        r"^\[(tool\.)?mypy\](\n(?!\[).*)*?\n(files|packages|modules) *=", text, re.MULTILINE
    ):
        packages = (re.fullmatch(r"((?:src/)?(?!tests?/)\w+)/__init__\.py", path) for path in paths)
        found["mypy"] += " " + shlex.join([package[1] for package in packages if package] or ["."])
    return found


def requirement(program: str, settings: Mapping[str, str]) -> str:
    """The linter at the version that the project locks, declares or gives pre-commit, for each has other rules."""
    if pinned := locked(program, settings):
        return pinned
    forms = (
        rf"""(?:^|["' ]){program} *([=~<>]=? *\d[\w.*,<>= ]*)""",
        rf"repo:.*/(?:mirrors-)?{program}(?:-pre-commit\S*)?\s+rev:.*?\bv?(\d+\.[\d.]+)",
    )
    found = (re.search(form, text, re.MULTILINE) for form in forms for text in settings.values())
    version = next((match[1].strip(" ,") for match in found if match), "")
    return f"{program}=={version}" if version[:1].isdigit() else program + version
