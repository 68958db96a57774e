"""The set-up that the members of a workspace share."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from rebut_repo.languages.base import Survey
from rebut_repo.languages.javascript.managers import setup
from rebut_repo.languages.javascript.package import read_package
from rebut_repo.languages.manifests import Table, dig, parse, parse_yaml, strings

RUNNER_SETTINGS = re.compile(r"(^|/)(vite|vitest|jest)\.[^/]*$|^tsconfig[^/]*\.json$")
ALIASES = re.compile(rb'alias|moduleNameMapper|[cC]onditions|"paths"')
"""With these, tests can import another member's source in place of its build."""


async def workspace_setup(survey: Survey, member: str) -> str | None:
    package, pnpm = await read_package(survey), await survey.read(["pnpm-workspace.yaml"])
    patterns = strings(package, "workspaces") or strings(dig(package, "workspaces"), "packages")
    if pnpm:
        patterns = strings(parse(parse_yaml, pnpm["pnpm-workspace.yaml"]), "packages")

    def is_member(folder: str) -> bool:
        fitting = [glob for glob in patterns if fnmatchcase(folder, posixpath.normpath(glob.lstrip("!")))]
        return bool(fitting) and not fitting[-1].startswith("!")

    if not is_member(member):
        return None
    steps = [await setup(package | {"workspaces": patterns}, survey)]
    if await tests_use_builds(survey):
        manifests = [at for at in survey.paths if at.endswith("/package.json") and is_member(posixpath.dirname(at))]
        members = {
            posixpath.dirname(at): parse(json.loads, text) for at, text in (await survey.read(manifests)).items()
        }
        for folder in depended_on(members):
            entry = posixpath.normpath(f"{folder}/{entry_of(members[folder])}")
            is_built = entry != folder and not any(entry + end in survey.paths for end in ("", ".js", "/index.js"))
            if is_built and "build" in dig(members[folder], "scripts"):
                # An install script may have built it.
                steps.append(f"(test -e {shlex.quote(entry)} || npm run build --prefix {shlex.quote(folder)})")
    return " && ".join(steps)


async def tests_use_builds(survey: Survey) -> bool:
    """As Turborepo or Nx is told, or else unless the tests have a way around them."""
    for text in (await survey.read(["turbo.json", "nx.json"])).values():
        if re.search(rb'"test"\s*:\s*\{[^}]*"\^?build"', text):
            return True
    settings = await survey.read(["package.json", *filter(RUNNER_SETTINGS.search, survey.paths)])
    return not any(map(ALIASES.search, settings.values()))


def depended_on(members: dict[str, Table]) -> list[str]:
    """The folders of the members that another one imports, each after those that it needs."""
    folders = {str(package.get("name")): folder for folder, package in members.items()}
    seen: set[str] = set()

    def needs(folder: str) -> Iterator[str]:
        for name in dig(members[folder], "dependencies") | dig(members[folder], "devDependencies"):
            if name in folders and name not in seen:
                seen.add(name)
                yield from needs(folders[name])
                yield folders[name]

    return [needed for folder in members for needed in needs(folder)]


def entry_of(package: Table) -> str:
    """The file that an import of the package loads. Empty if it names none."""
    entry = package.get("exports") or package.get("main")
    while entry and isinstance(entry, dict | list):
        keys = (".", "import", "require", "node", "default")
        entry = entry[0] if isinstance(entry, list) else next((entry[key] for key in keys if key in entry), None)
    return str(entry or package.get("main") or "")
