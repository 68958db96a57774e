"""A workspace's files on disk, and the way back from them to a commit."""

import codecs
import hashlib
import os
import shutil
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path

from rebut_repo.folders import is_direct, is_plain, scratch_folder
from rebut_repo.git import git, git_names, git_text
from rebut_repo.languages.registry import words
from rebut_repo.workspaces.commits import Commits
from rebut_repo.workspaces.linked import contents_of, lay_in
from rebut_repo.workspaces.packs import lay_out
from rebut_repo.workspaces.trees import FILE, PROGRAM, Entry, check_path
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError

LITTER = words("litter")


class Checkout:
    """Commands may do anything to `path`, so git is always given the cache's repository and an index outside it."""

    def __init__(self, workspaces: Commits, workspace: Workspace, repo: Path, folder: Path) -> None:
        self.workspaces = workspaces
        self.workspace = workspace
        self.repo = repo
        self.folder = folder
        self.path = folder / "files"
        self.home = folder / "home"
        """The home folder of the commands that run here."""
        self.tmp = folder / "tmp"
        self.products: set[str] = set()
        """The paths that set-up made or changed. They are never captured."""
        self._git = {"GIT_DIR": str(repo), "GIT_WORK_TREE": str(self.path), "GIT_INDEX_FILE": str(folder / "index")}

    async def fill(self) -> None:
        for folder in (self.path, self.home, self.tmp):
            folder.mkdir()
        await git(self.path, "read-tree", "--reset", "-u", self.workspace.commit, env=self._git)
        if self.workspace.linked:
            await self._lay_in_linked()
        # For builds and people that ask git about the checkout. Rebut itself never reads it.
        own = self.path / ".git"
        lay_out(own, self.workspace.commit, bare=False)
        (own / "objects" / "info" / "alternates").write_bytes(os.fsencode(self.repo / "objects"))
        (own / "info" / "exclude").write_text("\n".join(LITTER))
        shutil.copy(self.repo / "shallow", own)
        shutil.copy2(self.folder / "index", own)
        if self.workspace.tag:
            (own / "packed-refs").write_bytes(os.fsencode(f"{self.workspace.base} refs/tags/{self.workspace.tag}\n"))

    @property
    def filled(self) -> int:
        """When its files were written, in nanoseconds by the file system's clock."""
        return (self.folder / "index").stat().st_mtime_ns

    async def _lay_in_linked(self) -> None:
        """What ships is the pointers, so nothing that is done to their content is a change."""
        blobs, files = self.workspaces.blobs, await self.workspaces.files(self.workspace)
        contents = await contents_of(self.workspace, blobs)
        await lay_in(self.path, files, contents, blobs, self.folder / "submodules")
        self.products |= {path for path, entry in files.items() if entry.id in contents}
        names = b"".join(os.fsencode(path) + b"\0" for path in self.products)
        await git(self.path, "update-index", "--assume-unchanged", "-z", "--stdin", stdin=names, env=self._git)

    def locate(self, path: str) -> Path:
        """Where a file is on disk. Refuses a path, or a symbolic link, that leads out of the checkout or into .git."""
        found = Path(os.path.realpath(self.path / path)) if "\0" not in path else self.folder
        if Path(path).is_absolute() or not found.is_relative_to(self.path):
            raise RebutError(f"{path!r} leads out of the repository.", "Give a path from its top, as in src/app.py.")
        if found != self.path:
            check_path(found.relative_to(self.path).as_posix())
        return found

    async def changed(self) -> list[str]:
        """The files that were added, changed or deleted, but for new ones that are ignored, litter or products."""
        return await self._altered(await self._list("--modified"))

    async def files(self) -> list[str]:
        """The commit's files, and those that were added."""
        return await self._list("--cached")

    async def ignored(self, paths: Collection[str] | None = None) -> list[str]:
        """Those of the files that `capture` leaves out. By default, all that only a .gitignore keeps out."""
        if paths is None:
            new = await self._list(ignoring=False)
        else:
            committed = await self.workspaces.files(self.workspace)
            new = [path for path in paths if path not in committed or self._is_product(path)]
        return sorted(set(new).difference(await self._list())) if new else []

    async def encoding(self, path: str) -> str | None:
        """The codec that .gitattributes gives a file on disk. In a commit, such a file is in UTF-8."""
        if not any(is_plain(self.path / folder / ".gitattributes") for folder in Path(path).parents):
            return None
        *_, name = await git_names(self.path, "check-attr", "-z", "working-tree-encoding", "--", path, env=self._git)
        try:
            return codecs.lookup(name.upper().replace("LE-BOM", "")).name
        except LookupError:
            return None

    async def _list(self, *which: str, ignoring: bool = True) -> list[str]:
        options = [*which, "--others", *(f"-x{name}" for name in LITTER)]
        if ignoring:
            options.append("--exclude-per-directory=.gitignore")
        paths = await git_names(self.path, "ls-files", "-z", *options, env=self._git)
        # A name that ends in a slash is a repository that a command made inside this one.
        return sorted({path for path in paths if not path.endswith("/") and not self._is_product(path)})

    async def strays(self) -> list[str]:
        """All that differs from the commit, ignored or not. A wholly new folder stands for what is in it."""
        paths = await git_names(self.path, "ls-files", "-z", "--modified", "--others", "--directory", env=self._git)
        return await self._altered(sorted({path.rstrip("/") for path in paths}))

    async def capture(self, only: Callable[[str], bool] | None = None, message: str = "Change") -> Workspace:
        """What has changed, or the part that `only` accepts, as one unpublished commit on top of the workspace."""
        paths = [path for path in await self.changed() if only is None or only(path)]
        if not paths:
            return self.workspace
        for path in paths:
            check_path(path)
        index = self.folder / "captured"
        # Under `text=auto`, git looks in the index for the line endings that a file had.
        shutil.copy2(self.folder / "index", index)
        env = {**self._git, "GIT_INDEX_FILE": str(index)}
        present = set(filter(self._holds, paths))
        for how, chosen in (["--force-remove"], set(paths) - present), (["--add", "--replace"], present):
            if names := b"".join(os.fsencode(path) + b"\0" for path in sorted(chosen)):
                await git(self.path, "update-index", *how, "-z", "--stdin", stdin=names, env=env)
        tree = await git_text(self.path, "write-tree", env=env)
        return await self.workspaces.commit_tree(self.workspace, tree, message)

    async def _altered(self, paths: list[str]) -> list[str]:
        """Leaves out the untouched files that git calls modified because they were committed against its attributes."""
        entries = await self.workspaces.files(self.workspace) if paths else {}
        return [path for path in paths if path not in entries or not is_exactly(self.path / path, entries[path])]

    def _is_product(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{product}/") for product in self.products)

    def _holds(self, path: str) -> bool:
        file = self.path / path
        return is_direct(file.parent) and (file.is_symlink() or file.is_file())


class Workspaces(Commits):
    @asynccontextmanager
    async def checkout(self, workspace: Workspace) -> AsyncIterator[Checkout]:
        """The workspace's files, in a new folder that is removed afterwards."""
        repo = await self.open(workspace)
        async with scratch_folder(self.cache / "checkouts") as folder:
            checkout = Checkout(self, workspace, repo, folder)
            await checkout.fill()
            yield checkout


def is_exactly(file: Path, entry: Entry) -> bool:
    if not is_plain(file):
        return False
    content = file.read_bytes()
    blob = hashlib.new("sha1" if len(entry.id) == 40 else "sha256", b"blob %d\0%b" % (len(content), content))
    return entry == (PROGRAM if file.stat().st_mode & 0o100 else FILE, blob.hexdigest())
