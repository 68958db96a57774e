"""What set-up makes, kept once and lent to every checkout: dependencies read-only, and all else as a copy."""

import os
import re
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from pydantic import BaseModel

from rebut_repo.folders import is_direct, remove
from rebut_repo.languages.base import TrialBuild
from rebut_repo.languages.registry import LANGUAGES, words
from rebut_repo.project.file_kinds import Kind, is_manifest
from rebut_repo.project.inputs import Inputs, group
from rebut_repo.sandbox import Mount, Sandbox
from rebut_repo.sandbox.hosts import Traffic
from rebut_repo.workspaces import Checkout

REWRITTEN = "rewritten"


class Environment(BaseModel):
    """Its paths start at a checkout's folder, and so with `files/` or `home/`."""

    mounted: list[str] = []
    copied: list[str] = []
    rewritten: list[str] = []
    """The lock files that set-up changed, by their paths in the repository. No checkout gets them unasked."""
    inputs: Inputs = Inputs()
    traffic: Traffic = Traffic()
    left_out: set[str] = set()
    """The install scripts and packages that failed, and that set-up did without."""

    @property
    def products(self) -> set[str]:
        return {name.removeprefix("files/") for name in self.mounted + self.copied if name.startswith("files/")}

    def gaps(self) -> str:
        """What set-up did without, and why."""
        failed = f"Set-up fails on the base, and was repeated without {', '.join(sorted(self.left_out))}."
        sentences = [failed, self.traffic.obstacles()] if self.left_out else []
        return " ".join(filter(None, [*sentences, self.traffic.refusals()]))

    def programs(self, checkout: Checkout, directory: str) -> list[Path]:
        """The folders of installed programs for a command in `directory`, the nearest first."""
        folders = (Path(name) for name in sorted(self.mounted, reverse=True) if name.startswith("files/"))
        own, (inner, in_home) = Path("files", directory), places("program_folders")
        near = [f"{folder}/{name}" for folder in folders if own.is_relative_to(folder.parent) for name in inner]
        return [checkout.folder / name for name in near + in_home]

    def scratch(self) -> list[Path]:
        """The folders among the mounted ones of which every checkout needs its own."""
        folders, wanted = map(Path, self.mounted), words("scratch")
        return [folder.parent / name for folder in folders for name in wanted if name.startswith(f"{folder.name}/")]

    @classmethod
    async def survey(
        cls, checkout: Checkout, sandbox: Sandbox, tracked: Collection[str], command: str, read: set[str]
    ) -> "Environment":
        """Takes stock of a checkout in which set-up has just run, and has read those of the tracked files."""
        (dependencies, in_home), (discarded, _) = places("dependencies"), places("discarded")
        made = [checkout.path / path for path in await checkout.strays()]
        made = [path for path in made if is_direct(path.parent) and not is_marked(path, discarded)]
        folders = [path for path in made if is_marked(path, dependencies)] + [checkout.folder / at for at in in_home]
        folders = [folder for folder in folders if is_direct(folder) and folder.is_dir()]
        others = {path.relative_to(checkout.path).as_posix() for path in made if path not in folders}
        inert = {path for path in others if is_manifest(path) or is_marked(checkout.path / path, words("inert"))}
        inner = sandbox.inside(checkout, checkout.path)
        for language in LANGUAGES:
            if language.link_copies:
                read = read - language.link_copies([checkout.home, *folders], checkout.path, inner, tracked)
        return cls(
            mounted=[folder.relative_to(checkout.folder).as_posix() for folder in folders],
            copied=[f"files/{path}" for path in sorted(others - inert.intersection(tracked))],
            rewritten=[path for path in sorted(inert) if path in tracked and is_lock_file(path)],
            inputs=Inputs.of(command, checkout.path, read, tracked, generates=others != inert),
        )

    def forget_build(self, trial: TrialBuild, built: bool, keeps_products: bool, kind: Callable[[str], Kind]) -> None:
        """Keeps what a trial build fetched, and not what it built. One that got as far as the tests fits any source."""
        inputs = self.inputs
        if not keeps_products:
            self.copied = [name for name in self.copied if is_marked(Path(name), words("inert"))]
        incidental = {path for path in inputs.read if re.fullmatch(trial.incidental, path)}
        inputs.generates, inputs.named = False, set()
        if built and any(kind(path) == "test" for path in incidental):
            inputs.read -= incidental
            inputs.swept &= set(map(group, inputs.read))
        else:
            inputs.swept |= {(path.partition("/")[0], group(path)[1]) for path in incidental}

    def keep(self, checkout: Checkout, store: Path) -> None:
        """Moves what set-up made out of its checkout."""
        for name in places("discarded")[1]:
            make_room(checkout.folder / name)
        for folder in (checkout.folder / name for name in self.scratch()):
            if not (is_direct(folder) and folder.is_dir()) and make_room(folder):
                folder.mkdir()
        store.mkdir()
        for name in [*self.mounted, *self.copied]:
            kept = store / ("mounted" if name in self.mounted else "copied") / name
            kept.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(checkout.folder / name):
                (checkout.folder / name).rename(kept)
        for path in self.rewritten:
            (store / REWRITTEN / path).parent.mkdir(parents=True, exist_ok=True)
            copy(checkout.path / path, store / REWRITTEN / path)
        checkout.home.rename(store / "home")

    def attach(self, store: Path, checkout: Checkout, sandbox: Sandbox) -> list[Mount]:
        """Copies what is to be copied, and returns the mounts that every command then needs."""
        for kept in (store / "home").iterdir():
            copy(kept, checkout.home / kept.name)
        for name in self.copied:
            copy(store / "copied" / name, checkout.folder / name)
        copy(store / REWRITTEN, checkout.folder / REWRITTEN)
        mounts = []
        for name in self.mounted:
            if make_room(place := checkout.folder / name):
                place.mkdir()
                mounts.append(Mount(store / "mounted" / name, sandbox.inside(checkout, place)))
        for inner in self.scratch():
            if (checkout.folder / inner).parent.is_dir():
                (own := checkout.folder / "scratch" / inner).mkdir(parents=True, exist_ok=True)
                mounts.append(Mount(own, sandbox.inside(checkout, checkout.folder / inner), writable=True))
        return mounts


def is_lock_file(path: str) -> bool:
    return is_manifest(path) and any(word in Path(path).name for word in ("lock", "shrinkwrap", ".sum"))


def places(field: str) -> tuple[list[str], list[str]]:
    """The names that the languages give in a field, and apart from them their paths in the home folder."""
    names = [word for word in words(field) if not word.startswith("~/")]
    return names, [word.replace("~", "home") for word in words(field) if word not in names]


def is_marked(path: Path, marks: list[str]) -> bool:
    """Whether it has one of the names. A mark such as `*/pyvenv.cfg` names a file inside it."""
    return any(any(path.glob(mark[2:])) if "/" in mark else path.match(mark) for mark in marks)


def make_room(place: Path) -> bool:
    """Empties a place. False where there is no folder for it, or a link in that folder's place."""
    if not is_direct(place.parent) or not place.parent.is_dir():
        return False
    remove(place)
    return True


def copy(kept: Path, place: Path) -> None:
    if not make_room(place):
        return
    if kept.is_symlink() or kept.is_file():
        shutil.copy2(kept, place, follow_symlinks=False)
    elif kept.is_dir():
        shutil.copytree(kept, place, symlinks=True)
