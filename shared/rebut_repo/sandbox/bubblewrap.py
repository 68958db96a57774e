"""The sandbox of Linux namespaces, in which a command sees its checkout, the toolchains and little else."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from rebut_repo.folders import is_direct
from rebut_repo.sandbox.base import Mount, Sandbox
from rebut_repo.sandbox.process import Limits, execute
from rebut_repo.sandbox.toolchains import SYSTEM
from rebut_repo.workspaces import Checkout
from rebut_shared.binaries import find_program
from rebut_shared.errors import RebutError

CHECKOUT, HOME, TMP = Path("/workspace"), Path("/home/rebut"), Path("/tmp")
ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--hostname", "localhost")
AS_NOBODY = ("--unshare-user", "--uid", "65534", "--gid", "65534")
"""Only the name changes: the files of root are then its own."""
WITHOUT = "To run the repository's commands with no sandbox, and with all your own rights, pass --sandbox none."


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    isolates = True
    error_prefixes = (b"bwrap: ",)

    async def check(self) -> None:
        probe = await execute(
            [*self._program, "--proc", "/proc", "/bin/sh", "-c", ":"], {}, None, 60, Limits(self.memory_mb)
        )
        if not probe.ok:
            raise RebutError(f"The sandbox cannot start: {probe.tail(300)}.", f"{remedy(self._program[0])} {WITHOUT}")
        for mount in self.grants.mounts:
            if not mount.exists():
                raise RebutError(f"The granted mount {mount} does not exist.", "Mend grants.mounts in your settings.")

    def inside(self, checkout: Checkout, path: Path, mounts: Sequence[Mount] = ()) -> Path:
        for outer, inner, _ in (*mounts, *own_folders(checkout)):
            if inner and lies_in(path, outer):
                return inner / path.relative_to(outer)
        return path

    def confine(
        self, checkout: Checkout, mounts: Sequence[Mount], network: bool, read_only: bool, unprivileged: bool
    ) -> list[str]:
        argv = [*self._program, *(["--share-net"] if network else []), "--proc", "/proc", "--dev", "/dev"]
        if unprivileged and os.getuid() == 0:
            argv += AS_NOBODY
        tmp, home, files = own = own_folders(checkout, read_only)
        # Root needs no capability to write the kernel's settings.
        readable = map(
            Mount, [Path("/proc/sys"), *self.toolchains.mounts, *self.grants.mounts, checkout.repo / "objects"]
        )
        git = Mount(checkout.path / ".git", CHECKOUT / ".git")
        for source, target, writable in (
            tmp,
            tmp._replace(target=Path("/dev/shm")),
            home,
            *readable,
            files,
            git,
            *mounts,
        ):
            if has_place(target or source, own):
                argv += ["--bind" if writable else "--ro-bind", str(source), str(target or source)]
        # Both are held in memory, and could be filled.
        return [*argv, "--remount-ro", "/dev", "--remount-ro", "/"]

    @cached_property
    def _program(self) -> list[str]:
        try:
            argv = [str(find_program("bwrap", self.cache)), *ISOLATION]
        except RebutError as error:
            raise RebutError(f"There is no sandbox: {error.cause}", f"{error.next_step} {WITHOUT}") from None
        for path in SYSTEM:
            if path.is_symlink():
                argv += ["--symlink", str(path.readlink()), str(path)]
            elif path.exists():
                argv += ["--ro-bind", str(path), str(path)]
        return argv


def own_folders(checkout: Checkout, read_only: bool = False) -> list[Mount]:
    return [
        Mount(checkout.tmp, TMP, True),
        Mount(checkout.home, HOME, True),
        Mount(checkout.path, CHECKOUT, not read_only),
    ]


def lies_in(path: Path, folder: Path) -> bool:
    """`is_relative_to` is slow, and this is asked hundreds of times for each command."""
    return f"{path}/".startswith(f"{folder}/")


def has_place(target: Path, own: list[Mount]) -> bool:
    """Whether no command's link leads there. Bubblewrap makes its mount points while it still sees this machine."""
    for outer, inner, _ in own:
        if inner and lies_in(target, inner):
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
