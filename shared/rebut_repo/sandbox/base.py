"""What every sandbox does: it runs a command with cleared variables, within limits, and with what was granted."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from pydantic import Field, field_validator

from rebut_repo.languages.registry import LANGUAGES
from rebut_repo.languages.toolchains import Toolchain
from rebut_repo.sandbox.addresses import Address, number_of
from rebut_repo.sandbox.disk_limit import DiskLimit
from rebut_repo.sandbox.indexes import CREDENTIAL_FILES, index_variables, local_paths
from rebut_repo.sandbox.launch import LAUNCHER, Daemon, Forward, Launcher, LaunchFailed
from rebut_repo.sandbox.process import SHELL_LOOP, Execution, Limits, Shell, execute
from rebut_repo.sandbox.toolchains import Toolchains, find_toolchains, folders_of
from rebut_repo.workspaces import Checkout
from rebut_shared.errors import RebutError
from rebut_shared.files import write_atomically
from rebut_shared.masking import Masker
from rebut_shared.settings import Section

COMMAND_BYTES = 100_000
"""Linux refuses a longer argument than 128 KiB."""
DISK_MB = 10_240
LOWEST_PORT = 1024
"""A lower one takes a capability, and a command has none."""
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
    """Set-up and tests get the machine's whole network, with no filter."""
    ports: list[str] = Field([], max_length=100)
    """Addresses, such as `127.0.0.1:5432` or `db:5432`, that tests reach by that name, or at that port of localhost."""
    hosts: list[str] = []
    """More hosts for set-up, as `host`, `host:port` or `*.example.com`. They may be private; `*` is any public one."""

    @field_validator("hosts")
    @classmethod
    def name_hosts(cls, hosts: list[str]) -> list[str]:
        if wrong := [host for host in hosts if not re.fullmatch(r"([\w*.-]+|\[[\da-fA-F:]+\])(:\d+)?", host, re.ASCII)]:
            raise ValueError(f"{wrong[0]!r} is not a host, such as packages.example.com: give no scheme or path")
        return [host.lower().removesuffix(".") for host in hosts]

    @field_validator("ports")
    @classmethod
    def spell(cls, ports: list[str]) -> list[str]:
        addresses = list(dict.fromkeys(map(Address.parse, ports)))
        if len({address.port for address in addresses if address.port >= LOWEST_PORT}) < len(addresses):
            raise ValueError(f"each needs a port of its own, from {LOWEST_PORT} up")
        return list(map(str, addresses))

    @field_validator("mounts")
    @classmethod
    def expand(cls, mounts: list[Path]) -> list[Path]:
        mounts = [mount.expanduser() for mount in mounts]
        if not all(mount.is_absolute() for mount in mounts):
            raise ValueError("each must be an absolute path")
        return mounts

    @property
    def reach_outside(self) -> bool:
        """Whether tests reach services that outlast a run, and that runs share."""
        return self.network or bool(self.ports)

    def names(self) -> list[str]:
        """As the evidence lists them. No value of a variable is among them."""
        return [
            *(f"variable {name}" for name in self.variables),
            *(f"mount {mount}" for mount in self.mounts),
            *(["private package index"] if self.private_index else []),
            *(["network for tests"] if self.network else []),
            *(f"port {address}" for address in self.ports),
            *(f"host {host} for set-up" for host in self.hosts),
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
    disk_mb: int = DISK_MB

    def __post_init__(self) -> None:
        Masker.granted.update(self.grants.variables)

    @abstractmethod
    async def check(self) -> None:
        """Raises, saying how to mend it, unless the sandbox works on this machine."""

    @abstractmethod
    def inside(self, checkout: Checkout, path: Path, mounts: Sequence[Mount] = ()) -> Path:
        """What a command calls a path under one of the mounts, or under the checkout's `path`, `home` or `tmp`."""

    @abstractmethod
    def confine(
        self, checkout: Checkout, mounts: Sequence[Mount], network: bool, read_only: bool, unprivileged: bool
    ) -> list[str]:
        """The arguments that go before a command's own."""

    def shares_network(self, network: bool | None = None) -> bool:
        """Whether a command that is run with this `network` is on the machine's own."""
        return not self.isolates or (self.grants.network if network is None else network)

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
        toolchains: Iterable[Toolchain] = (),
        installing: bool = False,
        shell: Shell | None = None,
        daemons: Sequence[Daemon] = (),
        unprivileged: bool = False,
        forwards: Sequence[Forward] = (),
    ) -> Execution:
        """Runs a shell command, or a list of arguments, in a folder of the checkout.

        `network` is by default as the operator granted it. True also brings the package index settings, and False
        withholds even a grant. A command that is `installing` gets those settings, with a private index's credentials
        if granted, and its own `forwards` in place of the granted ports. `read_only` is about the checkout: its home
        and temporary folders can always be written, and last from one command to the next. The folders in `programs`
        come first on the PATH, and then the `toolchains`. A `shell` spares a command without input the making of a
        sandbox. The `daemons` start before the command and end with it. Beside them, or if `unprivileged`, it does not
        seem to be root, which databases refuse.
        """
        words = [SHELL, "-c", command] if isinstance(command, str) else list(command)
        if any(len(os.fsencode(word)) > COMMAND_BYTES or "\0" in word for word in words):
            raise RebutError(f"A command cannot hold a NUL or over {COMMAND_BYTES} bytes.", "Put the text in a file.")
        home = self.inside(checkout, checkout.home)
        private = installing and self.grants.private_index
        indexes = index_variables(private) if network or installing else {}
        lent = [Mount(path) for path in local_paths(indexes) if not self.toolchains.shows(path)]
        if private:
            lent += [Mount(file, home / name) for name in CREDENTIAL_FILES if (file := Path.home() / name).exists()]
        path = [self.inside(checkout, at) for at in programs]
        for toolchain in toolchains:
            folders = folders_of(toolchain, self.cache)
            path.append(folders[0])
            lent += [Mount(folder) for folder in folders if not self.toolchains.shows(folder)]
        variables = {
            "PATH": os.pathsep.join(map(str, [*path, *self.search_path()])),
            "HOME": str(home),
            "TMPDIR": str(self.inside(checkout, checkout.tmp)),
            "LANG": "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8",
            "TERM": "dumb",
            **{name: text.replace("~", str(home)) for each in LANGUAGES for name, text in each.variables.items()},
            **self.toolchains.variables,
            **{name: os.environ[name] for name in self.grants.variables if name in os.environ},
            **indexes,
            **(env or {}),
        }
        is_shared = self.shares_network(network)
        ports = [] if is_shared or installing or network is False else list(map(Address.parse, self.grants.ports))
        forwards, script = [*forwards, *map(Forward.to, ports)], Mount(LAUNCHER, Path("/run", LAUNCHER.name))
        lent += [script, *hosts_file(ports, checkout)] if forwards or daemons else []
        plan = (checkout, [*lent, *mounts], is_shared, read_only, unprivileged or bool(daemons))

        def confined(*program: str) -> list[str]:
            prelude = f'ulimit -c 0; ulimit -d {self.memory_mb * 1024} 2>/dev/null; cd "$0" && exec "$@"'
            folder = self.inside(checkout, checkout.path / directory)
            return [*self.confine(*plan), "/bin/sh", "-c", prelude, str(folder), *program]

        limits = Limits(self.memory_mb, DiskLimit(checkout.folder, self.disk_mb))
        if forwards or daemons:
            launcher = Launcher(forwards, daemons, self.inside(checkout, LAUNCHER, [script]))
            try:
                return await launcher.execute(confined(), words, variables, stdin, timeout, limits)
            except LaunchFailed:
                await self.check()
                raise
        if shell and self.isolates and SHELL == "/bin/bash" and isinstance(command, str) and stdin is None:
            if not shell.serves(setting := (self, plan, directory, variables)):
                await shell.open(setting, confined(SHELL, "-c", SHELL_LOOP), variables)
            done = await shell.execute(command, timeout, limits)
        else:
            done = await execute(confined(*words), variables, stdin, timeout, limits)
        if done.exit_code == 1 and done.unmasked.startswith(self.error_prefixes):
            await self.check()
        return done


def hosts_file(addresses: Sequence[Address], checkout: Checkout) -> list[Mount]:
    """An /etc/hosts in which the names of forwarded addresses lead to the loopback interface."""
    names = [address.host for address in addresses if not address.is_loopback and not number_of(address.host)]
    if not names:
        return []
    write_atomically(
        file := checkout.folder / "hosts", f"127.0.0.1 localhost {' '.join(names)}\n::1 localhost\n".encode()
    )
    return [Mount(file, Path("/etc/hosts"))]
