"""What set-up makes, kept once and lent to every checkout: dependencies read-only, and all else as a copy."""

import posixpath
import shutil
from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel

from rebut_repo.project.file_kinds import is_manifest, names
from rebut_repo.project.inputs import Inputs
from rebut_repo.project.installs import link_copies
from rebut_repo.sandbox import Mount, Sandbox
from rebut_repo.workspaces import Checkout
from rebut_repo.workspaces.folders import is_direct, remove_now

# Made by set-up, but the same whatever the source says.
INERT = names("*.egg-info", ".eggs", "_version.py", "version.py", "_", ".husky", ".yarn", ".pnp.*", "vendor")
DISCARDED = names("__pycache__", "*.pyc", ".pytest_cache")
DOWNLOADS = (".cache/pip", ".cache/uv", ".npm", ".cache/yarn", ".local/share/pnpm/store", ".netrc", ".npmrc")
LARGE_IN_HOME = ("go", ".local", ".cache/pypoetry", ".cache/node", ".cache/ms-playwright")
# Tools insist on writing to these, inside node_modules.
SCRATCH = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")


class Environment(BaseModel):
    """Its paths start at a checkout's folder, and so with `files/` or `home/`."""

    mounted: list[str] = []
    copied: list[str] = []
    inputs: Inputs = Inputs()

    @property
    def products(self) -> set[str]:
        return {name.removeprefix("files/") for name in self.mounted + self.copied if name.startswith("files/")}

    def programs(self, checkout: Checkout, directory: str) -> list[Path]:
        """The folders of installed programs for a command in `directory`, the nearest first."""
        own = Path("files", directory)
        folders = sorted((Path(name) for name in self.mounted if name.startswith("files/")), reverse=True)
        near = (folder for folder in folders if own.is_relative_to(folder.parent))
        bins = (folder / (".bin" if folder.name == "node_modules" else "bin") for folder in near)
        return [checkout.folder / folder for folder in (*bins, Path("home/.local/bin"), Path("home/go/bin"))]

    @classmethod
    async def survey(
        cls, checkout: Checkout, sandbox: Sandbox, tracked: Collection[str], command: str, read: set[str]
    ) -> "Environment":
        """Takes stock of a checkout in which set-up has just run, and has read those of the tracked files."""
        made = [path for path in await checkout.strays() if not DISCARDED.match(posixpath.basename(path))]
        made = [path for path in made if is_direct((checkout.path / path).parent)]
        mounted = [path for path in made if holds_dependencies(checkout.path / path)]
        inert = [path for path in made if is_manifest(path) or INERT.match(posixpath.basename(path))]
        # A build backend's own leavings. What it installed from them is looked at below.
        leavings = [path for path in made if any(checkout.path.joinpath(path).glob("bdist.*"))]
        generated = set(made).difference(mounted, inert, leavings)
        sites = [checkout.home, *(checkout.path / path for path in mounted)]
        linked = link_copies(sites, checkout.path, sandbox.inside(checkout, checkout.path), tracked)
        large = [name for name in LARGE_IN_HOME if is_direct(checkout.home / name) and (checkout.home / name).is_dir()]
        return cls(
            mounted=[*(f"files/{path}" for path in mounted), *(f"home/{name}" for name in large)],
            copied=[f"files/{path}" for path in sorted(generated.union(set(inert).difference(tracked)))],
            inputs=Inputs.of(command, checkout.path, read - linked, tracked, generates=bool(generated)),
        )

    def keep(self, checkout: Checkout, store: Path) -> None:
        """Moves what set-up made out of its checkout."""
        remove_now(store)
        for name in DOWNLOADS:
            if is_direct((checkout.home / name).parent):
                delete(checkout.home / name)
        for name in [*self.mounted, *self.copied]:
            kept = store / ("mounted" if name in self.mounted else "copied") / name
            kept.parent.mkdir(parents=True, exist_ok=True)
            if exists(checkout.folder / name):
                (checkout.folder / name).rename(kept)
            for scratch in SCRATCH if kept.name == "node_modules" and name in self.mounted else ():
                if not (is_direct(kept / scratch) and (kept / scratch).is_dir()):
                    delete(kept / scratch)
                    (kept / scratch).mkdir()
        store.mkdir(exist_ok=True)
        checkout.home.rename(store / "home")

    def attach(self, store: Path, checkout: Checkout, sandbox: Sandbox) -> list[Mount]:
        """Copies what is to be copied, and returns the mounts that every command then needs."""
        for kept in (store / "home").iterdir():
            copy(kept, checkout.home / kept.name)
        for name in self.copied:
            copy(store / "copied" / name, checkout.folder / name)
        mounts = []
        for name in self.mounted:
            place = checkout.folder / name
            if not make_room(place):
                continue
            place.mkdir()
            mounts.append(Mount(store / "mounted" / name, sandbox.inside(checkout, place)))
            for scratch in SCRATCH if place.name == "node_modules" else ():
                own = checkout.folder / "scratch" / name / scratch
                own.mkdir(parents=True, exist_ok=True)
                mounts.append(Mount(own, sandbox.inside(checkout, place / scratch), writable=True))
        return mounts


def holds_dependencies(folder: Path) -> bool:
    return is_direct(folder) and folder.is_dir() and (folder.name == "node_modules" or (folder / "pyvenv.cfg").exists())


def exists(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def delete(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        remove_now(path)


def make_room(place: Path) -> bool:
    """False where the commit has no folder for it, or has a link in that folder's place."""
    if not is_direct(place.parent) or not place.parent.is_dir():
        return False
    delete(place)
    return True


def copy(kept: Path, place: Path) -> None:
    if not make_room(place):
        return
    if kept.is_symlink() or kept.is_file():
        shutil.copy2(kept, place, follow_symlinks=False)
    elif kept.is_dir():
        shutil.copytree(kept, place, symlinks=True)
