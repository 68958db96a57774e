"""Installs a package's dependencies with the package manager that wrote its lock file."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from rebut_repo.languages.base import Survey
from rebut_repo.languages.javascript.ci import ignores_peers
from rebut_repo.languages.manifests import Table

PNPM_BY_LOCK = {b"5": "7", b"6": "8"}
"""The last pnpm that keeps each older format of its lock file."""
PNPM_WORKS = '~/.local/bin/pnpm store path --store-dir "$TMPDIR" >/dev/null'
"""The release that a project names may need a newer Node.js than the project does."""
KEEP_PNPM = "mkdir -p ~/.config/pnpm && echo manage-package-manager-versions=false > ~/.config/pnpm/rc"
BERRY = "YARN_NODE_LINKER=node-modules YARN_ENABLE_IMMUTABLE_INSTALLS=0 yarn install"
FAULTS = {
    "peers": rb"^npm (error|ERR!) code ERESOLVE",
    "packages": rb"^npm (error|ERR!) (command git |code E40[34])|ERR_PNPM_(FETCH_40[34]|GIT_)|git ls-remote"
    rb"|^error .*Request failed \W*40[34]",
    "scripts": rb"^npm (error|ERR!) command sh |ELIFECYCLE|YN0009|^error .*Command failed",
}
"""How an install says that it failed, where a second try can go on."""


class Manager(NamedTuple):
    program: str
    install: str
    """Keeps to the lock file, and brings one that is stale up to date."""
    check: str
    """Fails, with no network, if the lock file does not fit its manifests."""
    version: str = ""
    """The one to fetch, if neither the machine has one nor the project names one."""


NPM = Manager("npm", "npm install --no-audit --no-fund", "npm ci --dry-run --offline --ignore-scripts --no-audit")
PNPM = Manager(
    "pnpm",
    "pnpm install --no-frozen-lockfile --store-dir ~/.local/share/pnpm/store",
    'pnpm install --frozen-lockfile --lockfile-only --offline --ignore-scripts --store-dir "$TMPDIR/store"',
    "10",
)
YARN_1 = Manager(
    "yarn", "yarn install --ignore-engines --non-interactive", "yarn check --integrity --ignore-engines --offline", "1"
)
YARN = Manager(
    "yarn",
    BERRY,
    # Its own check, --immutable, would write to node_modules.
    "cp -p yarn.lock ~ && trap 'cp -p ~/yarn.lock .' EXIT"
    f" && YARN_ENABLE_NETWORK=0 {BERRY} --mode=update-lockfile && diff ~/yarn.lock .",
    "1",  # it hands over to the release that the project keeps
)
LOCKS = {"pnpm-lock.yaml": PNPM, "yarn.lock": YARN_1, "npm-shrinkwrap.json": NPM, "package-lock.json": NPM}


async def find_manager(package: Table, survey: Survey) -> tuple[Manager, str | None]:
    """The package manager, and its lock file if there is one."""
    program, _, version = str(package.get("packageManager", "")).partition("@")
    locks = [lock for lock, each in LOCKS.items() if lock in survey.paths and program in ("", each.program)]
    lock = next(iter(locks), None)
    unlocked = {"pnpm": PNPM, "yarn": YARN_1}.get(program, PNPM if "pnpm-workspace.yaml" in survey.paths else NPM)
    manager = LOCKS[lock] if lock else unlocked
    start = (await survey.read([lock]))[lock][:500] if lock and manager is not NPM else b""
    if manager is YARN_1 and (b"__metadata:" in start or version[:2] not in ("", "1.")):
        return YARN, lock
    if found := re.search(rb"lockfileVersion: .?([56])\.", start):
        return PNPM._replace(version=PNPM_BY_LOCK[found[1]]), lock
    if manager is NPM and await ignores_peers(survey):
        return NPM._replace(install=f"{NPM.install} --legacy-peer-deps", check=f"{NPM.check} --legacy-peer-deps"), lock
    return manager, lock


async def setup(package: Table, survey: Survey) -> str:
    if not any(package.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies", "workspaces")):
        return ""
    (program, install, _, version), _ = await find_manager(package, survey)
    is_named = str(package.get("packageManager")).startswith(f"{program}@")
    fetch = f"npm install --global --silent --force --prefix ~/.local {program}@{version}"
    if program != "npm" and is_named and survey.has_program("corepack"):
        enable = f"mkdir -p ~/.local/bin && corepack enable --install-directory ~/.local/bin {program}"
        fetch = f"{enable} && {{ {PNPM_WORKS} || {{ {fetch} && {KEEP_PNPM}; }}; }}" if program == "pnpm" else enable
    elif program == "npm" or survey.has_program(program):
        return install
    return f"{fetch} && PATH=~/.local/bin:$PATH && {install}"


def second_try(command: str, output: bytes) -> str | None:
    """Goes on past install scripts, development tools that cannot be fetched, and peers that conflict."""
    manager = next((each for each in (NPM, PNPM, YARN_1, YARN) if each.install in command), None)
    fault = next((name for name, pattern in FAULTS.items() if re.search(pattern, output, re.MULTILINE)), None)
    if not manager or not fault:
        return None
    if manager.program == "yarn" and fault == "scripts":  # it takes no other shell for them
        option = "--ignore-scripts" if manager is YARN_1 else "--mode=skip-build"
        return (
            f"""{command.replace(manager.install, f"{manager.install} {option}")} && echo '["all install scripts"]'"""
        )
    return shlex.join(["node", "-e", Path(__file__).with_name("second_try.cjs").read_text(), command, fault])


async def lock_check(package: Table, survey: Survey) -> dict[str, str]:
    manager, lock = await find_manager(package, survey)
    return {lock: manager.check} if lock else {}
