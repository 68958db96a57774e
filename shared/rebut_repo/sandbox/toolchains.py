"""The allow-list: what of this machine a command may read."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rebut_repo.languages.registry import words
from rebut_repo.languages.toolchains import Toolchain

SYSTEM = [Path(name) for name in ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")]
ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "passwd", "group", "nsswitch.conf", "hosts"),
    "resolv.conf",
    *("localtime", "timezone", "os-release", "debian_version", "mime.types", "services", "protocols", "locale.alias"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust"),
    *("ca-certificates", "crypto-policies", "fonts", "java-*", "maven/m2.conf", "maven/logging", "python3*"),
)
PROGRAMS = words("programs")
SHIM_OWNERS = ("mise", "asdf", "rbenv", "nodenv", "goenv")


@dataclass(frozen=True)
class Toolchains:
    path: list[Path]
    """The folders of the operator's PATH that a command can see, with no shims among them."""
    mounts: list[Path]
    """Beyond `SYSTEM`."""
    variables: dict[str, str]

    def shows(self, path: Path) -> bool:
        return any(map(path.is_relative_to, [*SYSTEM, *self.mounts]))

    def which(self, program: str) -> Path | None:
        found = shutil.which(program, path=os.pathsep.join(map(str, self.path)))
        return Path(found) if found else None


@cache
def find_toolchains(search_path: str, home: Path, granted: tuple[Path, ...]) -> Toolchains:
    folders = [Path(name).resolve() for name in search_path.split(os.pathsep) if Path(name).is_absolute()]
    # An active virtual environment is the operator's or Rebut's own, and not the project's.
    folders = [real for folder in folders if not (folder.parent / "pyvenv.cfg").exists() for real in unshim(folder)]
    folders += [Path(sys.base_prefix, "bin"), Path("/usr/bin"), Path("/bin")]
    defaults = (store.split("=") for store in words("stores"))
    stores = {name: Path(os.environ.get(name) or home / default) for name, default in defaults}
    stores = {name: store for name, store in stores.items() if store.is_dir()}
    mounts = [found for name in ETC for found in Path("/etc").glob(name) if found.exists()] + list(stores.values())
    for folder in dict.fromkeys(folders):
        for program in (folder / name for name in PROGRAMS):
            if os.access(program, os.X_OK):
                mounts += [folder, installation(program, home)]
    mounts = [mount for mount in dict.fromkeys(mounts) if not home.is_relative_to(mount) and mount not in SYSTEM]
    mounts = [mount for mount in mounts if not any(parent in mounts or parent in SYSTEM for parent in mount.parents)]
    visible = [*SYSTEM, *mounts, *granted]
    path = [folder for folder in dict.fromkeys(folders) if any(map(folder.is_relative_to, visible))]
    return Toolchains(path, mounts, {name: str(store) for name, store in stores.items()})


def installation(program: Path, home: Path) -> Path:
    """The folder that holds all of a program: above its `bin`, unless that folder holds other things too."""
    folder = program.resolve().parent
    prefix = folder.parent
    is_shared = home.is_relative_to(prefix) or prefix == home / ".local"
    is_installation = any((prefix / name).is_dir() for name in ("lib", "pkg", "libexec", "dist"))
    return prefix if folder.name == "bin" and is_installation and not is_shared else folder


def folders_of(toolchain: Toolchain, cache_folder: Path) -> list[Path]:
    """The folders that a command needs for it, the one for the PATH first."""
    folder = toolchain.file.parent
    if toolchain.file.name != toolchain.program:  # such as python3.12, beside another python3
        folder = cache_folder / "toolchains" / "-".join(toolchain.file.parts[1:])
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (folder / toolchain.program).symlink_to(toolchain.file)
    return [folder, installation(toolchain.file, Path.home())]


def unshim(folder: Path) -> list[Path]:
    """A shim costs a tenth of a second a call, and reads its settings from the home folder."""
    if folder.name != "shims":
        return [folder]
    root = folder.parent
    if (root / "versions").is_dir() and "pyenv" in root.name:
        default = (root / "version").read_text() if (root / "version").exists() else ""
        chosen = (os.environ.get("PYENV_VERSION") or default).replace(":", " ").split()
        return [found for name in chosen for found in sorted(root.glob(f"versions/{name}*/bin"), key=version)[-1:]]
    owner = next((shutil.which(name) for name in SHIM_OWNERS if name in root.name), None)
    if owner is None:
        return []
    asked = ([owner, "which", name] for name in PROGRAMS if (folder / name).exists())
    answers = (subprocess.run(command, capture_output=True, text=True, check=False) for command in asked)
    return [Path(answer.stdout.strip()).parent for answer in answers if answer.returncode == 0]


def version(folder: Path) -> tuple[bool, list[int]]:
    """Orders what `3.12` may stand for. A virtual environment that pyenv lists among its versions comes last."""
    parts = folder.parent.name.split(".")
    return all(map(str.isdigit, parts)), [int(part) for part in parts if part.isdigit()]
