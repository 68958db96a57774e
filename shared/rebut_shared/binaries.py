"""The two programs that Rebut needs beside Python and git."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

from rebut_shared.errors import RebutError
from rebut_shared.settings import Settings


class Package(NamedTuple):
    debian: str
    install: str


PACKAGES = {
    "nats-server": Package(
        "nats-server",
        "`apt install nats-server` (Debian, Ubuntu), `dnf install nats-server` (Fedora) "
        "or `brew install nats-server` (macOS)",
    ),
    "bwrap": Package(
        "bubblewrap",
        "`apt install bubblewrap` (Debian, Ubuntu), `dnf install bubblewrap` (Fedora) "
        "or `pacman -S bubblewrap` (Arch). It exists only for Linux",
    ),
}
SBIN = ("/usr/local/sbin", "/usr/sbin", "/sbin")


def find_program(name: Literal["nats-server", "bwrap"], cache: Path | None = None) -> Path:
    """Looks on the PATH, in sbin and in the cache. Failing that, unpacks the distribution's package into the cache."""
    if found := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *SBIN])):
        return Path(found)
    program = (cache or Settings.load().cache) / "programs" / name
    if not program.exists():
        package = PACKAGES[name]
        try:
            unpack(package.debian, program)
        except (OSError, subprocess.SubprocessError) as error:
            said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip().rpartition("\n")[2]
            cause = f"{name} is not installed{f', and could not be unpacked ({said})' if said else ''}."
            raise RebutError(cause, f"Install it with {package.install}.") from error
        print(f"{name} is not installed, so the {package.debian} package was unpacked to {program}.", file=sys.stderr)
    return program


def unpack(package: str, program: Path) -> None:
    program.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=program.parent) as name:
        folder = Path(name)

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=300)

        try:
            run("apt-get", "download", package)
        except subprocess.CalledProcessError:
            # The system's lists are empty or stale, and only root may update them: keep lists of our own.
            (folder / "lists" / "partial").mkdir(parents=True)
            own = ("-o", f"Dir::State::Lists={folder / 'lists'}", "-o", f"Dir::Cache={folder}")
            run("apt-get", *own, "update")
            run("apt-get", *own, "download", package)
        run("dpkg", "-x", *folder.glob("*.deb"), "root")
        unpacked = next(folder.glob(f"root/usr/*bin/{program.name}"), folder / "root" / "bin" / program.name)
        run(unpacked, "--version")
        unpacked.replace(program)
