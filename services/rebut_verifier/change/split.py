"""Splits a change into source and tests, and recombines them into the trees of the red and hold runs."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from rebut_repo.git import GitError, git_names
from rebut_repo.project import Project
from rebut_repo.workspaces import Workspaces
from rebut_schemas.workspace import ChangedFile, Workspace
from rebut_verifier.change import doctests, syntax
from rebut_verifier.change.edits import MAX_BYTES, Change, Edit
from rebut_verifier.change.unused_imports import introduced, without_unused_imports

DATA = re.compile(r".*\.(json|jsonl|ya?ml|csv|tsv|txt|xml|html|out|golden|expected|snap|dat|bin|sql)")
MAX_DATA_FILES = 40


@dataclass(frozen=True)
class Split:
    project: Project
    workspaces: Workspaces
    head: Workspace
    base: str
    files: list[ChangedFile]
    change: Change

    async def red(self, new_dependencies: bool = False) -> Workspace:
        """The old source under the new tests."""
        red = await self.project.compose(self.head, source=self.base, tests=self.head.commit)
        moved = {edit.path: edit.after for edit in self.change.of("manifest") if new_dependencies}
        new = introduced(self.change)
        for edit in self.change.edits:
            if self.is_misfiled(edit):
                moved[edit.path] = edit.after
            elif edit.kind == "test" and edit.new and (pruned := without_unused_imports(edit, new)) != edit.after:
                moved[edit.path] = pruned
            elif edit.kind == "source" and edit.before and doctests.edited(edit):
                moved[edit.path] = doctests.graft(edit.before, edit.old, edit.new)
        return await self.workspaces.commit(red, moved) if moved else red

    async def hold(self) -> Workspace:
        """The new source under the old tests."""
        hold = await self.project.compose(self.head, source=self.head.commit, tests=self.base)
        moved: dict[str, bytes | None] = {}
        for edit in self.change.edits:
            if self.is_misfiled(edit):
                moved[edit.path] = edit.before
            elif edit.kind == "source" and edit.after and doctests.edited(edit):
                moved[edit.path] = doctests.graft(edit.after, edit.new, edit.old)
        return await self.workspaces.commit(hold, moved) if moved else hold

    def is_misfiled(self, edit: Edit) -> bool:
        """Whether a file belongs to the tests although its path does not say so."""
        holds_doctests = edit.kind == "docs" and b"\n>>> " in re.sub(rb"\n *", b"\n", b"\n" + (edit.after or b""))
        return holds_doctests or edit.kind != self.project.kind(edit.path)

    @property
    def test_modules(self) -> list[str]:
        return [edit.path for edit in self.change.edits if edit.after and self.project.is_test_module(edit.path)]

    def edited_tests(self, ids: list[str]) -> set[str]:
        """The names of the tests whose text is new. A test that only moved is not among them."""
        tests = self.change.of("test")
        old = [test for edit in tests for test in syntax.declared_tests(edit.old)]
        names = {
            name
            for edit in tests
            for name, node in syntax.declared_tests(edit.new)
            if edit.touches(node) and syntax.tokens(node) not in (syntax.tokens(was) for its, was in old if its == name)
        }
        for edit in self.change.of("source"):
            endings = tuple(syntax.module_name(edit.path) + name for name in doctests.edited(edit))
            names |= {test.rpartition("::")[2] for test in ids if endings and test.endswith(endings)}
        return names


async def split(project: Project, workspaces: Workspaces, head: Workspace, base: str) -> Split:
    changes = await workspaces.changes(head, since=base)
    paths = [change.path for change in changes]
    everything = await workspaces.files(head)
    tests = [path for path in everything if project.kind(path) == "test"]
    before = await workspaces.read_many(head, paths, commit=base)
    after = await workspaces.read_many(head, list({*paths, *tests}))
    edits = [Edit(path, project.kind(path), before.get(path), after.get(path)) for path in paths]
    data = await test_data(project, workspaces, head, edits)
    edits = [replace(edit, kind="test") if edit.path in data else edit for edit in edits]
    files = [
        ChangedFile(path=one.path, kind=edit.kind, status=one.status, added=one.added, removed=one.removed)
        for one, edit in zip(changes, edits, strict=True)
    ]
    readable = {path: text for path in [*tests, *data] if (text := after.get(path)) and len(text) <= MAX_BYTES}
    return Split(project, workspaces, head, base, files, Change(edits, readable))


async def test_data(project: Project, workspaces: Workspaces, head: Workspace, edits: list[Edit]) -> set[str]:
    """Data and golden files outside the test folders: the tests name them, and the source does not."""
    repo = await workspaces.open(head)

    async def named_by(*words: str) -> set[str]:
        options = [option for word in words for option in ("-e", word)]
        try:
            found = await git_names(repo, "grep", "-lzIwF", *options, head.commit)
        except GitError:
            return set()
        paths = (name.partition(":")[2] for name in found)
        return {project.kind(path) for path in paths if not DATA.fullmatch(path) and not path.startswith(".")}

    candidates = [edit for edit in edits if edit.kind in ("source", "docs") and DATA.fullmatch(edit.path)]
    code = {PurePosixPath(path).parent for path in await workspaces.files(head) if syntax.grammar(path)}
    data = set()
    for edit in candidates[:MAX_DATA_FILES]:
        path = PurePosixPath(edit.path)
        folder = [path.parent.name] if path.parent.name and path.parent not in code else []
        words = [path.name, *folder]
        if "test" in await named_by(*words) and "source" not in await named_by(*words, f"*{path.suffix}"):
            data.add(edit.path)
    # Where nothing else changes, an edited data file is the product, and the tests are about it.
    is_product = all(edit.path in data for edit in edits if edit.kind == "source")
    return {edit.path for edit in candidates if edit.path in data and (edit.before is None or not is_product)}
