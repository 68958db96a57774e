"""Installs from a lock file with the tool that wrote it."""

import shlex
from typing import NamedTuple


class Locker(NamedTuple):
    program: str
    install: str
    """Keeps to the lock file, and brings one that is stale up to date."""
    check: str
    """Fails, with no network, if the lock file does not fit its manifest."""
    extra: str
    group: str

    def setup(self, is_installed: bool, extras: list[str], groups: list[str]) -> str:
        chosen = [*(self.extra + name for name in extras), *(self.group + name for name in groups)]
        install = self.install.format(shlex.join(chosen)).strip()
        if is_installed:
            return install
        tool = f"~/.local/{self.program}"
        return (
            f"python3 -m venv {tool} && {tool}/bin/pip install --quiet {self.program} && mkdir -p ~/.local/bin"
            f" && ln -s {tool}/bin/{self.program} ~/.local/bin && PATH=~/.local/bin:$PATH && {install}"
        )


LOCKERS = {
    "uv.lock": Locker(
        "uv",
        "uv sync --quiet --inexact --python .venv {}",
        "uv lock --check --offline --python .venv",
        "--extra=",
        "--group=",
    ),
    "poetry.lock": Locker(
        "poetry",
        "{{ poetry check --lock --quiet || poetry lock --quiet; }} && poetry install --no-interaction {}",
        "! poetry check --lock 2>&1 | grep -E 'changed significantly|not consistent' && poetry --version",
        "--extras=",
        "--with=",
    ),
    "pdm.lock": Locker("pdm", "pdm install --quiet {}", "pdm lock --check", "--group=", "--group="),
}
"""By lock file. Each installs into the project's .venv."""
