"""Finds the two programs that Rebut needs beside Python and git."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Literal

from rebut_shared.errors import RebutError
from rebut_shared.settings import Settings

PACKAGES = {"nats-server": "nats-server", "bwrap": "bubblewrap"}
ELSEWHERE = {"nats-server": "`brew install nats-server` (macOS)", "bwrap": "`pacman -S bubblewrap` (Arch); Linux only"}
SBIN = ("/usr/local/sbin", "/usr/sbin", "/sbin")


def find_program(name: Literal["nats-server", "bwrap"], cache: Path | None = None) -> Path:
    """Looks on the PATH, in sbin and in the cache. Failing that, unpacks the distribution's package into the cache."""
    if found := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *SBIN])):
        return Path(found)
    program, package = (cache or Settings.load().cache) / "programs" / name, PACKAGES[name]
    if not program.exists():
        try:
            unpack(package, program)
        except (OSError, subprocess.SubprocessError) as error:
            said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip().rpartition("\n")[2]
            cause = f"{name} is not installed{f', and could not be unpacked ({said})' if said else ''}."
            linux = f"`apt install {package}` (Debian, Ubuntu), `dnf install {package}` (Fedora)"
            raise RebutError(cause, f"Install it with {linux} or {ELSEWHERE[name]}.") from error
        print(f"{name} is not installed, so the {package} package was unpacked to {program}.", file=sys.stderr)
    return program


def unpack(package: str, program: Path) -> None:
    """Takes one program out of a Debian package. It fetches its own lists, as only root may update the system's."""
    program.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=program.parent) as name:
        folder = Path(name)
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True, timeout=300)
        apt = ["apt-get", "-o", f"Dir::State::Lists={folder / 'lists'}", "-o", f"Dir::Cache={folder}"]
        (folder / "lists" / "partial").mkdir(parents=True)
        run([*apt, "update"])
        run([*apt, "download", package])
        run(["dpkg", "-x", *folder.glob("*.deb"), "root"])
        unpacked = next(folder.glob(f"root/usr/*bin/{program.name}"), folder / "root" / "bin" / program.name)
        run([unpacked, "--version"])
        unpacked.replace(program)
