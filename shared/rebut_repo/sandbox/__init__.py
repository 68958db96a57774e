"""Every command that a repository or a model chose runs here, in bubblewrap."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from rebut_repo.sandbox.indexes import CREDENTIAL_FILES, index_variables, local_paths
from rebut_repo.sandbox.process import Execution, execute
from rebut_repo.sandbox.settings import Grants, SandboxSettings
from rebut_repo.sandbox.shell import PROGRAM, Shell
from rebut_repo.sandbox.toolchains import SYSTEM, Toolchains, find_toolchains
from rebut_repo.workspaces import Checkout
from rebut_repo.workspaces.folders import is_direct
from rebut_shared.binaries import find_program
from rebut_shared.errors import RebutError

__all__ = ["CHECKOUT", "HOME", "Execution", "Grants", "Mount", "Sandbox", "SandboxSettings", "Shell"]

CHECKOUT = Path("/workspace")
HOME = Path("/home/rebut")
TMP = Path("/tmp")
COMMAND_BYTES = 100_000
"""Linux refuses a longer argument than 128 KiB."""
ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--hostname", "localhost")
WITHOUT = "To run the repository's commands with no sandbox, and with all your own rights, pass --sandbox none."


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path | None = None
    """By default, the same path."""
    writable: bool = False

    def arguments(self) -> list[str]:
        return ["--bind" if self.writable else "--ro-bind", str(self.source), str(self.target or self.source)]


class Sandbox:
    def __init__(self, settings: SandboxSettings, grants: Grants | None = None) -> None:
        self.settings = settings
        self.name = settings.sandbox
        self.grants = grants or settings.grants

    @cached_property
    def toolchains(self) -> Toolchains:
        return find_toolchains(os.environ.get("PATH", ""), Path.home(), tuple(self.grants.mounts))

    def inside(self, checkout: Checkout, path: Path) -> Path:
        """What a command calls a path under the checkout's `path`, `home` or `tmp`."""
        if self.name != "none":
            for outer, inner in ((checkout.path, CHECKOUT), (checkout.home, HOME), (checkout.tmp, TMP)):
                if lies_in(path, outer):
                    return inner / path.relative_to(outer)
        return path

    async def check(self) -> None:
        """Raises, saying how to mend it, unless the sandbox works on this machine."""
        if self.name == "none":
            return
        argv = [*self._bubblewrap, "--proc", "/proc", "/bin/sh", "-c", ":"]
        probe = await execute(argv, cwd=Path("/"), env={}, stdin=None, timeout=60, memory_mb=1024)
        if not probe.ok:
            raise RebutError(f"The sandbox cannot start: {probe.tail(300)}.", f"{remedy(argv[0])} {WITHOUT}")
        for mount in self.grants.mounts:
            if not mount.exists():
                raise RebutError(f"The granted mount {mount} does not exist.", "Mend grants.mounts in your settings.")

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
        words = [self._shell, "-c", command] if isinstance(command, str) else list(command)
        if any(len(os.fsencode(word)) > COMMAND_BYTES or "\0" in word for word in words):
            raise RebutError(f"A command cannot hold a NUL or over {COMMAND_BYTES} bytes.", "Put the text in a file.")
        if self.name == "none" or self._shell != PROGRAM[0] or not isinstance(command, str) or stdin is not None:
            shell = None
        private = installing and self.grants.private_index
        indexes = index_variables(private) if network else {}
        variables = {**self._variables(checkout, programs), **indexes, **(env or {})}
        memory_mb = self.settings.sandbox_memory_mb
        limits = f'ulimit -c 0; ulimit -d {memory_mb * 1024} 2>/dev/null; cd "$0" && exec "$@"'
        argv = ["/bin/sh", "-c", limits, str(self.inside(checkout, checkout.path / directory))]
        argv += PROGRAM if shell else words
        if self.name != "none":
            own = self._own_mounts(checkout, read_only) + (self._network_mounts(indexes, private) if network else [])
            placed = [mount for mount in (*own, *mounts) if has_place(mount, checkout)]
            argv = [*self._wrap(placed, self.grants.network if network is None else network), *argv]
        start = partial(shell.execute, words[-1]) if shell else partial(execute, stdin=stdin)
        done = await start(argv, cwd=checkout.folder, env=variables, timeout=timeout, memory_mb=memory_mb)
        if done.exit_code == 1 and done.output.startswith(b"bwrap: "):
            await self.check()
        return done

    @cached_property
    def _shell(self) -> str:
        return "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"

    @cached_property
    def _bubblewrap(self) -> list[str]:
        try:
            argv = [str(find_program("bwrap", self.settings.cache)), *ISOLATION]
        except RebutError as error:
            raise RebutError(f"There is no sandbox: {error.cause}", f"{error.next_step} {WITHOUT}") from None
        for path in map(Path, SYSTEM):
            if path.is_symlink():
                argv += ["--symlink", str(path.readlink()), str(path)]
            elif path.exists():
                argv += Mount(path).arguments()
        return argv

    def _wrap(self, mounts: list[Mount], network: bool) -> list[str]:
        return [
            *self._bubblewrap,
            *(["--share-net"] if network else []),
            *("--proc", "/proc", "--dev", "/dev"),
            *(word for mount in mounts for word in mount.arguments()),
            # Both are held in memory, and could be filled.
            *("--remount-ro", "/dev", "--remount-ro", "/"),
        ]

    def _own_mounts(self, checkout: Checkout, read_only: bool) -> list[Mount]:
        return [
            Mount(checkout.tmp, TMP, writable=True),
            Mount(checkout.tmp, Path("/dev/shm"), writable=True),
            Mount(checkout.home, HOME, writable=True),
            # Root needs no capability to write the kernel's settings.
            Mount(Path("/proc/sys")),
            *map(Mount, [*self.toolchains.mounts, *self.grants.mounts, checkout.repo / "objects"]),
            Mount(checkout.path, CHECKOUT, writable=not read_only),
            Mount(checkout.path / ".git", CHECKOUT / ".git"),
        ]

    def _network_mounts(self, indexes: dict[str, str], private: bool) -> list[Mount]:
        visible = [*map(Path, SYSTEM), *self.toolchains.mounts]
        mounts = [Mount(path) for path in local_paths(indexes) if not any(map(path.is_relative_to, visible))]
        if private:
            mounts += [Mount(Path.home() / name, HOME / name) for name in CREDENTIAL_FILES]
        return [mount for mount in mounts if mount.source.exists()]

    def _variables(self, checkout: Checkout, programs: Sequence[Path]) -> dict[str, str]:
        path = os.pathsep.join(str(self.inside(checkout, folder)) for folder in (*programs, *self.toolchains.path))
        return {
            "PATH": f"{path}{os.pathsep}{os.environ.get('PATH', '')}" if self.name == "none" else path,
            "HOME": str(self.inside(checkout, checkout.home)),
            "TMPDIR": str(self.inside(checkout, checkout.tmp)),
            "LANG": "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8",
            "TERM": "dumb",
            **self.toolchains.variables,
            **{name: os.environ[name] for name in self.grants.variables if name in os.environ},
        }


def lies_in(path: Path, folder: Path) -> bool:
    """`is_relative_to` is slow, and this is asked hundreds of times for each command."""
    return f"{path}/".startswith(f"{folder}/")


def has_place(mount: Mount, checkout: Checkout) -> bool:
    """Bubblewrap makes its mount points while it still sees this machine, so no command's link may lead to one."""
    target = mount.target or mount.source
    for outer, inner in ((checkout.path, CHECKOUT), (checkout.home, HOME), (checkout.tmp, TMP)):
        if lies_in(target, inner):
            return is_direct(outer / target.relative_to(inner))
    return True


def remedy(program: str) -> str:
    restriction = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
    if restriction.exists() and restriction.read_text().strip() == "1":
        return (
            "AppArmor forbids user namespaces here. As root, write "
            f"`abi <abi/4.0>, profile rebut-bwrap {program} flags=(unconfined) {{ userns, }}` "
            "to /etc/apparmor.d/rebut-bwrap, and run `systemctl reload apparmor`."
        )
    return (
        "Bubblewrap needs user namespaces. On a host, run `sysctl -w user.max_user_namespaces=15000`. "
        "Start a container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
        "--security-opt systempaths=unconfined`."
    )
