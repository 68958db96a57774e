"""The linters and type checkers of a package: the steps of its scripts, or else those that it configures."""

import re
from collections.abc import Collection, Iterable

from rebut_repo.languages.base import globs
from rebut_repo.languages.javascript.scripts import ScriptStep, steps_of
from rebut_repo.languages.manifests import Table, dig

LINTER = re.compile(
    r"((npx|pnpm|yarn|exec|cross-env|env|\w+=\S*) +)*(\S*/)?(?P<program>eslint|xo|(ts-|semi|neo)?standard|oxlint|jshint"
    r"|biome|prettier|stylelint|tslint|(vue-)?tsc|tsgo|tsd|tstyche|check-dts|svelte-check)(?!\S)"
)
CHECK_SCRIPT = re.compile(r"(^|[:_-])((es)?lint|check|types?|type-?check|typescript|tsc|tsd|format|prettier)($|[:_-])")
OTHER_SCRIPT = re.compile(r"fix|write|watch|staged|build|^pre(?!ttier)|^post")
WRITES = re.compile(r" (--fix-type[= ]\S+|--(fix|write|apply|unsafe|watch)[\w-]*|-w)(?!\S)")
CONFIGURED = {
    "eslint": ("eslint", "eslint.config.* .eslintrc*", "eslint ."),
    "tsc": ("typescript", "tsconfig.json", "tsc --noEmit"),
    "biome": ("@biomejs/biome", "biome.json*", "biome check ."),
    "prettier": ("prettier", ".prettierrc* prettier.config.*", "prettier --check ."),
}
"""By name: its package, its settings files and its command."""


def lints(step: ScriptStep, emits: bool) -> bool:
    """`emits` tells whether tsconfig.json lets the compiler write files, and so build."""
    found = LINTER.match(step.command)
    if found and found["program"] == "tsc" and step.prepares:
        return bool(CHECK_SCRIPT.search(step.scripts[-1])) or (not emits and step.command == found[0])
    return bool(found)


def find_linters(package: Table, paths: Collection[str], emits: bool) -> dict[str, str]:
    """Their commands, by name. None of them rewrites a file."""
    scripts, found = dig(package, "scripts"), dict[str, str]()
    names = [name for name in scripts if CHECK_SCRIPT.search(name) and not OTHER_SCRIPT.search(name)]
    for name in ("test", *sorted(names, key=lambda name: "check" not in name and "lint" not in name)):
        earlier, before = set(found), list[str]()
        for step in steps_of(name, scripts):
            linter = LINTER.match(step.command) if lints(step, emits) else None
            # Scripts often call one linter in several ways, such as for an editor and for CI.
            if linter and linter["program"] not in earlier:
                command = " && ".join([*before, read_only(step.command, linter["program"])])
                if command not in found.values():
                    found[unused(linter["program"], found)] = command
            elif not linter and step.prepares:
                before.append(step.command)
    return found or {
        name: command
        for name, (needed, settings, command) in CONFIGURED.items()
        if needed in dig(package, "devDependencies") and any(map(globs(settings.split()).match, paths))
    }


def read_only(command: str, program: str) -> str:
    command = WRITES.sub("", command)
    if program == "prettier" and not re.search(r" (--check|-c|--list-different|-l)\b", command):
        return command.replace("prettier", "prettier --check", 1)
    return command


def unused(name: str, taken: Iterable[str]) -> str:
    count = sum(each.split()[0] == name for each in taken)
    return f"{name} {count + 1}" if count else name
