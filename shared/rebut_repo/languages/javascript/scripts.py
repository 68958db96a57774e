"""Takes the scripts of a package.json apart into steps, so that runners and linters can be seen and called alone."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from rebut_repo.languages.manifests import Table

STEP = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\([^()]*\)|\\.|(?!&&)[^;\n])+""")
CALL = re.compile(
    r"""(?P<before>(?:"[^"]*"|'[^']*'|[^"'(|])*?)(?<!\S)(?:(?:npm|pnpm|yarn|bun run|node --run)(?: -s| --silent)?"""
    r"""(?: run(?:-script)?)?(?: -s| --silent| --if-present)* (?P<name>[^\s"'/]+|["']?/\S+/["']?)"""
    r"(?: -s| --silent| --if-present)*(?: --(?= ))?(?P<after>(?: .*)?)"
    r"|(?:run-[sp]|npm-run-all2?|concurrently) (?P<several>.*))"
)
BUILD_SCRIPT = re.compile(r"build|compile|prepare|prepack|bundle|generate|codegen|transpile")
BUILDER = re.compile(
    r"^(cd|export|mkdir|cp)\s|(?<![\w.-])(tsc(?!.*--noEmit)|tsup|tsdown|tshy|babel|rollup|esbuild|unbuild|webpack|swc)(\s|$)"
)
MOST_DEPTH = 6
MOST_STEPS = 100


class ScriptStep(NamedTuple):
    command: str
    scripts: tuple[str, ...]
    """Those through which it is called, the outermost first."""

    @property
    def prepares(self) -> bool:
        """Whether later steps may need what it does."""
        return bool(BUILDER.search(self.command)) or any(map(BUILD_SCRIPT.search, self.scripts))


def steps_of(name: str, scripts: Table, callers: tuple[str, ...] = (), arguments: str = "") -> list[ScriptStep]:
    """What `npm run NAME` runs, in order."""
    steps: list[ScriptStep] = []
    for each in (f"pre{name}", name, f"post{name}"):
        if each in scripts and each not in callers:
            steps += split(f"{scripts[each]}{arguments if each == name else ''}", scripts, (*callers, each))
    return steps


def split(command: str, scripts: Table, callers: tuple[str, ...] = ()) -> list[ScriptStep]:
    """The steps of a shell command. What stands before a call to a script, such as variables, goes to all of its."""
    steps: list[ScriptStep] = []
    for text in filter(None, (part.lstrip("&").strip() for part in STEP.findall(command))):
        call = CALL.fullmatch(text) if len(callers) < MOST_DEPTH else None
        names = list(dict.fromkeys(called(call, scripts))) if call else []
        if not call or not names:
            steps.append(ScriptStep(text, callers))
            continue
        for name in names:
            inner = steps_of(name, scripts, callers, call["after"] or "") if len(steps) < MOST_STEPS else []
            steps += [step._replace(command=wrap(call["before"], step.command)) for step in inner]
    return steps[:MOST_STEPS]


def called(call: re.Match[str], scripts: Table) -> Iterator[str]:
    for word in (call["name"] or call["several"]).split():
        glob = re.sub(r"^p?npm:|^yarn:", "", word.strip("\"'"))
        if glob.startswith("/"):  # pnpm takes a regular expression, in practice a prefix
            glob = re.sub(r"\.[*+]|\$", "", glob.strip("/^")) + "*"
        yield from (name for name in scripts if fnmatchcase(name, glob))


def wrap(before: str, command: str) -> str:
    needs_env = re.match(r"\w+=", command) and not re.fullmatch(r"((cross-)?env )?(\w+=\S* +)*", before)
    return f"{before}env {command}" if needs_env else before + command
