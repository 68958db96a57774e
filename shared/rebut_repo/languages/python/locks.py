"""Installs from a lock file with the tool that wrote it."""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from rebut_repo.languages.toolchains import numbers


class Locker(NamedTuple):
    program: str
    package: str
    install: str
    """Keeps to the lock file, and brings one that is stale up to date."""
    check: str
    """Fails, with no network, if the lock file is missing, broken or does not fit its manifest."""
    extra: str
    group: str

    def setup(self, is_installed: bool, extras: list[str], groups: list[str]) -> str:
        chosen = [*(self.extra + name for name in extras), *(self.group + name for name in groups)]
        install = f"export VIRTUAL_ENV=$PWD/.venv && {self.install.format(shlex.join(chosen)).strip()}"
        if is_installed:
            return install
        tool, package = f"~/.local/{self.program}", shlex.quote(self.package)
        # The tool borrows the project's pip, since giving it its own takes seconds.
        return (
            f".venv/bin/python -m venv --without-pip {tool}"
            f" && {tool}/bin/python .venv/lib/*/site-packages/pip install --quiet --no-compile {package}"
            f" && mkdir -p ~/.local/bin && ln -s {tool}/bin/{self.program} ~/.local/bin && PATH=~/.local/bin:$PATH"
            f" && {install}"
        )


LOCKERS = {
    "uv.lock": Locker(
        "uv",
        "uv",
        "uv sync --quiet --inexact --python .venv {}",
        "uv lock --check --offline --python .venv",
        "--extra=",
        "--group=",
    ),
    "poetry.lock": Locker(
        "poetry",
        "poetry",
        # Poetry 1 upgrades everything unless it is told not to, and Poetry 2 refuses that option.
        "{{ poetry check --lock --quiet || poetry lock --no-update --quiet || poetry lock; }}"
        " && poetry install --no-interaction {}",
        # `poetry check --lock` also fails for faults of the manifest alone, which would hide a stale lock file.
        "ls poetry.lock && VIRTUAL_ENV=$PWD/.venv poetry install --dry-run --no-root > /dev/null",
        "--extras=",
        "--with=",
    ),
    "pdm.lock": Locker(
        "pdm",
        "pdm[locked]",  # with the versions that it was tested on: the newest ones can break it
        "pdm install {}",
        "PDM_CHECK_UPDATE=false pdm lock --check",
        "--group=",
        "--group=",
    ),
}
"""By lock file. Each installs into the project's .venv."""


def locked(package: str, files: Mapping[str, str]) -> str | None:
    """The requirement that keeps a package at its locked version, or among them if there is one for each Python."""
    entry = re.compile(rf'^name = "{package}"\r?\nversion = "([^"]+)"', re.MULTILINE)
    versions = sorted({each for name in LOCKERS for each in entry.findall(files.get(name, ""))}, key=numbers)
    if not versions:
        return None
    return f"{package}=={versions[0]}" if len(versions) == 1 else f"{package}>={versions[0]},<={versions[-1]}"
