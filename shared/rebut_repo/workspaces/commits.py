"""A workspace is a commit. Here commits are published, cached, read and made."""

import os
import pickle
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from cachetools import LRUCache

from rebut_repo.git import git, git_text, resolve
from rebut_repo.workspaces import packs, snapshots
from rebut_repo.workspaces.linked import Collector, contents_of
from rebut_repo.workspaces.trees import (
    SUBMODULE,
    Entry,
    FileChange,
    check_path,
    list_changes,
    list_tree,
    read_objects,
)
from rebut_repo.workspaces.writing import AUTHORSHIP, edit_command, write_commit
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs
from rebut_shared.files import locked
from rebut_shared.tasks import both

# What git says about given objects never changes, and starting it takes longer than any answer.
LISTINGS = LRUCache[tuple[Path, str], dict[str, Entry]](16)
ANSWERS = LRUCache[object, Any](2**21, getsizeof=lambda answer: len(pickle.dumps(answer)) + 200)
T = TypeVar("T")


class Commits:
    """Where a method takes `commit`, that is the workspace's own by default, or its base, or one between them.

    A workspace that is made here can be opened only here, until it is published.
    """

    def __init__(self, cache: Path, blobs: Blobs) -> None:
        self.cache = cache.resolve()
        self.blobs = blobs

    async def _once(self, workspace: Workspace, question: object, ask: Callable[[Path], Awaitable[T]]) -> T:
        repo = await self.open(workspace)
        if (repo, question) in ANSWERS:
            return cast(T, ANSWERS[repo, question])
        answer = await ask(repo)
        with suppress(ValueError):  # too large to keep
            ANSWERS[repo, question] = answer
        return answer

    async def snapshot(self, repo: Path, base: str, head: str | None = None, holder: Path | None = None) -> Workspace:
        """Publishes `base`, and what leads from it to `head`. It only reads the repository.

        A `head` that the repository lacks is taken from `holder`, which borrows the repository's objects.
        """
        base, holder = await resolve(repo, base), holder or repo
        commit = await resolve(holder, head) if head else base
        linked = Collector(self.blobs, self.cache)
        for each in dict.fromkeys((base, commit)):
            await linked.collect(repo, await packs.list_whole(repo if each == base else holder, each))
        repository = await packs.identify(repo)
        workspace, tag = await both(
            snapshots.publish(repo, base, repository, self.blobs), packs.nearest_tag(repo, base)
        )
        change = None if commit == base else await self.blobs.put(await packs.pack_branch(holder, base, commit))
        about = {"tag": tag, "repository": repository, "linked": await linked.publish()}
        return workspace.model_copy(update={"commit": commit, "change": change} | about)

    async def check(self, workspace: Workspace) -> None:
        """Raises BlobLost now if a checkout would, where that could be taken for a fault of the project."""
        await self.open(workspace)
        for pieces in (await contents_of(workspace, self.blobs)).values():
            for piece in pieces or []:
                await self.blobs.get(piece)

    async def republish(self, workspace: Workspace) -> Workspace:
        """Publishes the change anew. Raises BlobLost if neither its blob nor this cache has it."""
        await self.open(workspace)
        return await self.publish(workspace.model_copy(update={"change": None}))

    async def open(self, workspace: Workspace) -> Path:
        """The bare repository that holds the workspace. No sandbox can write to it."""
        repo = self.cache / "snapshots" / workspace.base
        if not packs.holds(repo, workspace.commit):
            async with locked(repo):
                await packs.receive(repo, workspace, self.blobs)
        os.utime(repo)
        return repo

    async def at(self, workspace: Workspace, commit: str) -> Workspace:
        """The workspace of the base, or of another commit that this one holds."""
        packs.note(await self.open(workspace), commit)
        moved = workspace.model_copy(update={"commit": commit, "change": None})
        return workspace if commit == workspace.commit else moved

    async def publish(self, workspace: Workspace) -> Workspace:
        """The workspace in a form that any process can open."""
        if workspace.change or workspace.commit == workspace.base:
            return workspace
        pack = await packs.pack_change(await self.open(workspace), workspace.base, workspace.commit)
        return workspace.model_copy(update={"change": await self.blobs.put(pack)})

    async def tree(self, workspace: Workspace, commit: str | None = None) -> str:
        name = commit or workspace.commit
        return await self._once(workspace, ("tree", name), lambda repo: git_text(repo, "rev-parse", f"{name}^{{tree}}"))

    async def files(self, workspace: Workspace, commit: str | None = None) -> dict[str, Entry]:
        return dict(await self._listing(workspace, commit))

    async def _listing(self, workspace: Workspace, commit: str | None) -> Mapping[str, Entry]:
        key = await self.open(workspace), commit or workspace.commit
        if key not in LISTINGS:
            LISTINGS[key] = await list_tree(*key)
        return LISTINGS[key]

    async def read(self, workspace: Workspace, path: str, commit: str | None = None) -> bytes | None:
        """A file's exact bytes, or None where there is no such file."""
        return (await self.read_many(workspace, [path], commit)).get(path)

    async def read_many(self, workspace: Workspace, paths: list[str], commit: str | None = None) -> dict[str, bytes]:
        """Those of the files that exist."""
        files = await self._listing(workspace, commit)
        ids = {path: files[path].id for path in paths if path in files and files[path].mode != SUBMODULE}
        names = tuple(ids.values())
        contents = await self._once(workspace, names, lambda repo: read_objects(repo, list(names), "blob"))
        return {path: content for path, content in zip(ids, contents, strict=True) if content is not None}

    async def changes(self, workspace: Workspace, since: str | None = None) -> list[FileChange]:
        """The files that differ from the base, or from `since`. A moved file is one deleted and one added."""
        ends = since or workspace.base, workspace.commit
        return list(await self._once(workspace, ("changes", ends), lambda repo: list_changes(repo, *ends)))

    async def diff(self, workspace: Workspace, *paths: str, since: str | None = None, context: int = 3) -> bytes:
        """A unified diff from the base, or from `since`."""
        ends = since or workspace.base, workspace.commit
        words = "diff", "--no-renames", f"--unified={context}", *ends, "--", *paths
        return await self._once(workspace, words, lambda repo: git(repo, *words, env={"GIT_LITERAL_PATHSPECS": "1"}))

    async def commit(
        self, workspace: Workspace, files: Mapping[str, bytes | Entry | None], message: str = "Change"
    ) -> Workspace:
        """A commit on top of the workspace, or the same workspace if nothing differs. None deletes a file."""
        old = await self.files(workspace) if files else {}
        edits = []
        for path, content in sorted(files.items(), key=lambda item: item[1] is not None):
            check_path(path)
            if content != old.get(path):
                edits.append(edit_command(path, content, old.get(path)))
        if not edits:
            return workspace
        made, tree = await write_commit(await self.open(workspace), workspace.commit, edits, message)
        return await self._made(workspace, made, tree)

    async def commit_tree(self, workspace: Workspace, tree: str, message: str) -> Workspace:
        """A commit on top of the workspace, of a tree that is in its repository."""
        repo = await self.open(workspace)
        made = await git_text(repo, "commit-tree", tree, "-p", workspace.commit, stdin=message.encode(), env=AUTHORSHIP)
        return await self._made(workspace, made, tree)

    async def _made(self, parent: Workspace, commit: str, tree: str) -> Workspace:
        ANSWERS[await self.open(parent), ("tree", commit)] = tree
        return parent if tree == await self.tree(parent) else await self.at(parent, commit)

    async def compose(self, workspace: Workspace, onto: str, other: str, take: Callable[[str], bool]) -> Workspace:
        """The files of commit `onto`, except that the paths which `take` accepts are as in commit `other`."""
        ours, theirs = await self.files(workspace, onto), await self.files(workspace, other)
        files = {path: theirs.get(path) for path, _ in ours.items() ^ theirs.items() if take(path)}
        return await self.commit(await self.at(workspace, onto), files, "Compose")
