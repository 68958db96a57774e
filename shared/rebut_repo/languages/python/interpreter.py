"""Which Python a project runs on."""

import re
import tomllib
from typing import NamedTuple

from rebut_repo.languages.base import Survey
from rebut_repo.languages.manifests import dig, parse
from rebut_repo.languages.toolchains import Toolchain, Version, choose, here_and_above, missing, numbers

PLACES = (
    *("~/.pyenv/versions/3*/bin/python3", "$PYENV_ROOT/versions/3*/bin/python3"),
    *("~/.local/share/uv/python/cpython-*/bin/python3", "$UV_PYTHON_INSTALL_DIR/cpython-*/bin/python3"),
    *("~/.local/share/mise/installs/python/*/bin/python3", "~/.asdf/installs/python/*/bin/python3"),
    *("$RUNNER_TOOL_CACHE/Python/*/*/bin/python3", "/usr/bin/python3.*[0-9]", "/usr/local/bin/python3.*[0-9]"),
)
NAMING = {
    ".python-version": r"^[^#\d\n]*(3\.\d+)",
    ".tool-versions": r"^python\s+(3\.\d+)",
    "runtime.txt": r"python-(3\.\d+)",
}
REQUIRES = re.compile(r"""python_requires\s*=\s*["']?([<>=!~][^"'#\n]*)""")


class Interpreter(NamedTuple):
    toolchain: Toolchain | None = None
    download: str = ""
    """The version that uv is to fetch, because this machine lacks it."""
    is_usable: bool = True
    """Whether the project can do without that download."""


async def find_interpreter(survey: Survey) -> Interpreter:
    naming = here_and_above(NAMING)
    contents = await survey.read([*naming, "pyproject.toml", "setup.cfg", "setup.py"])
    texts = {name: content.decode("utf-8-sig", "replace") for name, content in contents.items()}
    found = (re.search(NAMING[name.rpartition("/")[2]], texts.get(name, ""), re.MULTILINE) for name in naming)
    named = next((match[1] for match in found if match), "")
    pyproject = parse(tomllib.loads, contents.get("pyproject.toml"))
    declared = REQUIRES.search(texts.get("setup.cfg", "") + texts.get("setup.py", ""))
    constraint = str(
        dig(pyproject, "project").get("requires-python")
        or dig(pyproject, "tool", "poetry", "dependencies").get("python")
        or (declared[1] if declared else "")
    )
    if not named and not constraint:
        return Interpreter()
    choice = choose("python3", survey.which("python3"), PLACES, numbers(named), lambda each: allows(constraint, each))
    if choice and (choice.is_named or not survey.which("uv")):
        return Interpreter(choice.toolchain)
    if not survey.which("uv"):
        raise missing("Python", constraint or named)
    return Interpreter(choice and choice.toolchain, named or specifiers(constraint)[0], bool(choice))


async def toolchain(survey: Survey) -> Toolchain | None:
    return (await find_interpreter(survey)).toolchain


def allows(constraint: str, version: Version) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return any(".".join(map(str, version)) in SpecifierSet(each) for each in specifiers(constraint))
    except InvalidSpecifier:  # the installer will say so better
        return True


def specifiers(constraint: str) -> list[str]:
    """The alternatives of a constraint in the standard's form, from that or from Poetry's."""

    def standard(operator: str, version: str) -> str:
        parts = numbers(version)
        if operator not in ("^", "~"):
            return f"{operator if operator not in ('', '=') else '=='}{version}"
        fixed = (
            min(2, len(parts)) if operator == "~" else next((n + 1 for n, part in enumerate(parts) if part), len(parts))
        )
        return f">={version},<{'.'.join(map(str, [*parts[: fixed - 1], parts[fixed - 1] + 1]))}"

    clauses = (re.findall(r"([<>=!~^]*)\s*(\d[\w.*+!-]*)", each) for each in re.split(r"\|\|?", constraint))
    return [",".join(standard(*clause) for clause in each) for each in clauses]
