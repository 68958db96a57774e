"""What every sandbox does: it runs a command with cleared variables, within limits, and with what was granted."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from pydantic import field_validator

from rebut_repo.sandbox.indexes import CREDENTIAL_FILES, index_variables, local_paths
from rebut_repo.sandbox.process import SHELL_LOOP, Execution, Shell, execute
from rebut_repo.sandbox.toolchains import Toolchains, find_toolchains
from rebut_repo.workspaces import Checkout
from rebut_shared.errors import RebutError
from rebut_shared.settings import Section

COMMAND_BYTES = 100_000
"""Linux refuses a longer argument than 128 KiB."""
SHELL = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"


class Grants(Section):
    """What is let into the sandbox. The operator grants it; a repository can only ask."""

    variables: list[str] = []
    """The names of variables that every command gets from Rebut's own environment."""
    mounts: list[Path] = []
    """Files and folders that every command may read, at their own paths."""
    private_index: bool = False
    """Set-up gets the operator's pip, uv, npm and Go settings with their credentials."""
    network: bool = False
    """Tests get the network too."""

    @field_validator("mounts")
    @classmethod
    def expand(cls, mounts: list[Path]) -> list[Path]:
        mounts = [mount.expanduser() for mount in mounts]
        if not all(mount.is_absolute() for mount in mounts):
            raise ValueError("each must be an absolute path")
        return mounts

    def names(self) -> list[str]:
        """As the evidence lists them. No value of a variable is among them."""
        return [
            *(f"variable {name}" for name in self.variables),
            *(f"mount {mount}" for mount in self.mounts),
            *(["private package index"] if self.private_index else []),
            *(["network for tests"] if self.network else []),
        ]


class Mount(NamedTuple):
    source: Path
    target: Path | None = None
    """By default, the same path."""
    writable: bool = False


@dataclass
class Sandbox(ABC):
    name: ClassVar[str]
    isolates: ClassVar[bool]
    """Whether a command has processes and a network of its own, and sees only what is mounted."""
    error_prefixes: ClassVar[tuple[bytes, ...]] = ()
    """What the output starts with when it is the sandbox that failed."""

    cache: Path
    memory_mb: int
    grants: Grants

    @abstractmethod
    async def check(self) -> None:
        """Raises, saying how to mend it, unless the sandbox works on this machine."""

    @abstractmethod
    def inside(self, checkout: Checkout, path: Path, mounts: Sequence[Mount] = ()) -> Path:
        """What a command calls a path under one of the mounts, or under the checkout's `path`, `home` or `tmp`."""

    @abstractmethod
    def confine(self, checkout: Checkout, mounts: Sequence[Mount], network: bool, read_only: bool) -> list[str]:
        """The arguments that go before a command's own."""

    @cached_property
    def toolchains(self) -> Toolchains:
        return find_toolchains(os.environ.get("PATH", ""), Path.home(), tuple(self.grants.mounts))

    def search_path(self) -> list[Path]:
        return self.toolchains.path

    async def run(
        self,
        command: str | Sequence[str],
        checkout: Checkout,
        *,
        timeout: float,
        network: bool | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        mounts: Sequence[Mount] = (),
        read_only: bool = False,
        directory: str = ".",
        programs: Sequence[Path] = (),
        installing: bool = False,
        shell: Shell | None = None,
    ) -> Execution:
        """Runs a shell command, or a list of arguments, in a folder of the checkout.

        `network` is by default as the operator granted it. True also brings the package index settings, and False
        withholds even a grant. Only a command that is `installing` gets a private index's credentials. `read_only` is
        about the checkout: its home and temporary folders can always be written, and last from one command to the
        next. The folders in `programs` come first on the PATH. A `shell` spares a command without input the
        making of a sandbox.
        """
        words = [SHELL, "-c", command] if isinstance(command, str) else list(command)
        if any(len(os.fsencode(word)) > COMMAND_BYTES or "\0" in word for word in words):
            raise RebutError(f"A command cannot hold a NUL or over {COMMAND_BYTES} bytes.", "Put the text in a file.")
        home = self.inside(checkout, checkout.home)
        private = installing and self.grants.private_index
        indexes = index_variables(private) if network else {}
        lent = [Mount(path) for path in local_paths(indexes) if not self.toolchains.shows(path)]
        if network and private:
            lent += [Mount(file, home / name) for name in CREDENTIAL_FILES if (file := Path.home() / name).exists()]
        variables = {
            "PATH": os.pathsep.join(map(str, [*(self.inside(checkout, at) for at in programs), *self.search_path()])),
            "HOME": str(home),
            "TMPDIR": str(self.inside(checkout, checkout.tmp)),
            "LANG": "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8",
            "TERM": "dumb",
            **self.toolchains.variables,
            **{name: os.environ[name] for name in self.grants.variables if name in os.environ},
            **indexes,
            **(env or {}),
        }
        argv = self.confine(checkout, [*lent, *mounts], self.grants.network if network is None else network, read_only)
        limits = f'ulimit -c 0; ulimit -d {self.memory_mb * 1024} 2>/dev/null; cd "$0" && exec "$@"'
        argv += ["/bin/sh", "-c", limits, str(self.inside(checkout, checkout.path / directory))]
        if shell and self.isolates and SHELL == "/bin/bash" and isinstance(command, str) and stdin is None:
            done = await shell.execute([*argv, SHELL, "-c", SHELL_LOOP], variables, command, timeout, self.memory_mb)
        else:
            done = await execute([*argv, *words], variables, stdin, timeout, self.memory_mb)
        if done.exit_code == 1 and done.output.startswith(self.error_prefixes):
            await self.check()
        return done
