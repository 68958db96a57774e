"""A role's view of the code: a commit until it writes or runs something, and from then on a checkout of its own."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress

from rebut_repo.folders import is_plain
from rebut_repo.project import Session, SetupFailed, inline_tests, insertion
from rebut_repo.project.manifests import runner_settings
from rebut_repo.workspaces import Checkout, Entry, Workspaces, history
from rebut_schemas.objection import TestProof
from rebut_schemas.work import TakeTurn
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.wording import listed
from rebut_specialist.repo_guide import RepoGuide
from rebut_specialist.roles import Role
from rebut_specialist.turn.masks import Masks


class WorkingCopy:
    def __init__(
        self, request: TakeTurn, role: Role, guide: RepoGuide, workspaces: Workspaces, stack: AsyncExitStack
    ) -> None:
        self.workspace = request.workspace
        self.role = role
        self.guide = guide
        self.project = guide.project
        self.workspaces = workspaces
        self.masks = Masks(request, workspaces)
        proofs = [entry.proof for entry in request.brief.objections if role.side != "challenger"]
        self.proofs = [proof for proof in proofs if isinstance(proof, TestProof)]
        # Whoever writes tests may have to edit the file that a proof is to join.
        self._to_lay = [proof for proof in self.proofs if not proof.after or role.writes in ("source", "nothing")]
        self.lent = {proof.path for proof in self._to_lay}
        """The files that hold the objections' tests. The role may run them, but only the verifier commits one."""
        self.has_executed = False
        """Whether a command or the tests ran to their end. Rebut sees this only of its own tools."""
        self._seen_ignored: set[str] = set()
        self._stack, self._history = stack, request.history
        self._older_history = request.older_history
        self._files: dict[str, Entry] = {}
        self._checkout: Checkout | None = None
        self._preparing: asyncio.Task[Checkout] | None = None
        self._session: Session | SetupFailed | None = None
        self._base: Session | None = None

    @property
    def on_disk(self) -> bool:
        return bool(self._checkout or self.lent)

    async def files(self) -> dict[str, Entry]:
        """The files of the commit that the role was given."""
        self._files = self._files or await self.workspaces.files(self.workspace)
        return self._files

    def prepare_ahead(self) -> None:
        """Has the checkout made and set up while the model thinks."""
        self._preparing = task = asyncio.create_task(self._prepare())
        self._stack.push_async_callback(lambda: asyncio.gather(task, return_exceptions=True))
        self._stack.callback(task.cancel)

    async def _prepare(self) -> Checkout:
        try:
            self._session = await self._stack.enter_async_context(self.project.prepare(self.workspace))
            return self._session.checkout
        except SetupFailed as failure:  # an earlier turn broke a manifest, and this one may have to mend it
            self._session = failure
            return await self._stack.enter_async_context(self.workspaces.checkout(self.workspace))

    async def checkout(self) -> Checkout:
        """The role's checkout, made by its first use and removed when the turn ends."""
        if self._checkout is None:
            begun, self._preparing = self._preparing, None
            self._checkout = await (begun or self._prepare())
            self.lent = {proof.path for proof in self._to_lay if _lay(self._checkout, proof)}
        return self._checkout

    async def session(self) -> Session:
        """The checkout, ready for commands. Raises SetupFailed."""
        await self.checkout()
        if isinstance(self._session, SetupFailed):
            raise self._session
        assert self._session
        return self._session

    async def base_session(self, tests: list[str]) -> Session:
        """A checkout of the base, with those tests as they are now, and what the role has added to try things out."""
        if self._base is None:
            base = await self.workspaces.at(self.workspace, self.workspace.base)
            self._base = await self._stack.enter_async_context(self.project.prepare(base))
        paths = [path for path in tests if self.project.kind(path) == "test"]
        if paths or self.on_disk:
            checkout, given = await self.checkout(), await self.files()
            added = [path for path in await checkout.changed() if path not in given]
            paths += [path for path in added if self.role.writes == "nothing" or self.project.kind(path) == "test"]
            for path in filter(lambda path: is_plain(checkout.path / path), paths):
                with suppress(RebutError):  # on the base, a link may lead elsewhere
                    (copy := self._base.checkout.locate(path)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(checkout.path / path, copy)
        return self._base

    async def history(self) -> dict[str, str]:
        """The variables under which git sees the base's ancestors. There are none if those cannot be had."""
        if self._history:
            with suppress(RebutError):  # its blob may have expired
                repo = await self.workspaces.open(self.workspace)
                base, blobs = self.workspace.base, self.workspaces.blobs
                return await history.unpack(repo, base, self._history, self._older_history, blobs)
        return {}

    async def current(self) -> Workspace:
        """The files as they are now, scratch work included."""
        return await (await self.checkout()).capture() if self.on_disk else self.workspace

    async def result(self) -> Workspace | None:
        """The role's own changes as a commit. What a role without the right to write did is thrown away."""
        if self._checkout is None or self.role.writes == "nothing":
            return None
        result = await self._checkout.capture(lambda path: path not in self.lent, self.role.name)
        return None if result.commit == self.workspace.commit else result

    async def newly_ignored(self, written: list[str] | None = None) -> list[str]:
        """The files that `result` will leave out, of those `written` or of all. Each is returned once in a turn."""
        if self._checkout is None or self.role.writes == "nothing":
            return []
        paths = [path for path in await self._checkout.ignored(written) if path not in self._seen_ignored]
        self._seen_ignored.update(paths)
        return paths

    def forbids(self, path: str) -> str | None:
        kind = self.project.kind(path)
        if (
            self.role.writes == "tests"
            and kind not in ("test", "settings", "manifest")
            and not self.project.may_hold_tests(path)
        ):
            return f"{path} is not a test file, and you may change only tests."
        if self.role.writes == "source" and kind in ("test", "settings"):
            return f"{path} belongs to the tests or their runner, which you may not change."
        return None

    async def violations(self, result: Workspace) -> AsyncIterator[str]:
        """Yields each change that the role may not make, from the diff: a command can write what tools refuse."""
        changes = await self.workspaces.changes(result, since=self.workspace.commit)
        mixed = await self._misuse_of_mixed_files([change.path for change in changes], result)
        for change in changes:
            path, fault = change.path, self.forbids(change.path) or mixed.get(change.path)
            if self.role.writes != "anything" and self.project.kind(path) in ("manifest", "settings"):
                fault = fault or await self._misuse_of_settings(path, result)
            if fault:
                undo = "Delete it." if change.status == "added" else "Put it back: `git show HEAD:PATH > PATH`."
                yield f"{fault} {undo}"

    async def _misuse_of_mixed_files(self, paths: list[str], result: Workspace) -> dict[str, str]:
        """In a source file that may hold tests, each role has its own part."""
        if not (paths := list(filter(self.project.may_hold_tests, paths))):
            return {}
        old, new = [await self.workspaces.read_many(each, paths) for each in (self.workspace, result)]
        moved, faults = inline_tests.moved_tests(old, new), {}
        for path in paths:
            if self.role.writes == "tests" and inline_tests.changes_source(path, old.get(path), new.get(path)):
                faults[path] = f"You changed the source in {path}, and you may change only the tests inside it."
            if self.role.writes == "source" and inline_tests.rewrites_tests(path, old.get(path), new.get(path), moved):
                faults[path] = f"You changed the tests inside {path}, and you may change only its source."
        return faults

    async def _misuse_of_settings(self, path: str, result: Workspace) -> str | None:
        if self.role.writes == "tests":
            changed = [change.path for change in await self.workspaces.changes(result)]
            if not any(self.project.kind(each) == "test" or self.project.may_hold_tests(each) for each in changed):
                return f"You may change {path} only for the sake of a test, and there is no new one."
            return None
        before, after = [await self.workspaces.read(each, path) or b"" for each in (self.workspace, result)]
        if runner_settings(path, before) != runner_settings(path, after):
            return f"You changed the test runner's settings in {path}, which you may not."
        return None


def ignored_notice(paths: list[str]) -> str:
    """Tells a role that files will not ship. Empty if there are none."""
    if not paths:
        return ""
    return (
        f"Ignored by .gitignore or as build output, and so not part of the change: {listed(paths, 10)}. "
        "If one is meant to ship, choose another path, or make an exception for it in .gitignore."
    )


def _lay(checkout: Checkout, proof: TestProof) -> bool:
    with suppress(RebutError, OSError):
        file = checkout.locate(proof.path)
        if proof.after:
            if is_new := not insertion.mentions(content := file.read_bytes(), proof.test):
                file.write_bytes(insertion.insert(content, proof))
            return is_new
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as new:
            new.write(proof.content.encode())
        return True
    return False
