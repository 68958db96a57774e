"""Splits a change into source and tests, and recombines them into the trees of the red and hold runs."""

import posixpath
import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from rebut_repo.git import GitError, git_names
from rebut_repo.project import Project, inline_tests
from rebut_repo.workspaces import Workspaces
from rebut_schemas.workspace import ChangedFile, Workspace
from rebut_verifier.change import doctests, syntax
from rebut_verifier.change.edits import MAX_BYTES, Change, Edit, parse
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
            elif edit.whole:
                continue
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
        return holds_doctests or (not edit.whole and edit.kind != self.project.kind(edit.path))

    @property
    def test_modules(self) -> list[str]:
        """The changed files that the runner takes tests from."""
        edits = (edit for edit in self.change.of("test") if edit.after and edit.after.strip())
        return [
            edit.path for edit in edits if self.project.is_test_module(edit.path) or inline_tests.may_hold(edit.path)
        ]

    def arriving_tests(self) -> set[tuple[str, str]]:
        """The files and names of new tests that the old source has no place for: in a new item, file or package."""
        added = (posixpath.dirname(edit.path) for edit in self.change.of("manifest") if edit.before is None)
        packages = tuple(f"{at}/" for at in added if at and not any(p.startswith(f"{at}/") for p in self.project.files))
        found = set()
        for edit in self.change.of("test"):
            if edit.whole or edit.path.startswith(packages):
                path, before, after = edit.path, (edit.whole or edit).before, (edit.whole or edit).after
                on_red = before and inline_tests.graft(path, before, after)
                found |= {(path, name) for name in test_names(path, after) - test_names(path, on_red)}
        edited = self.edited_tests([])
        return {(path, name) for path, name in found if name in edited}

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
        wholes = [edit.whole for edit in tests if edit.whole]
        known = {text for edit in wholes for text in inline_tests.texts(edit.path, edit.before).values()}
        for edit in wholes:
            examples = inline_tests.texts(edit.path, edit.after).items()
            names |= {test.example for test, text in examples if test.example and text not in known}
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
    data = await test_data(project, workspaces, head, edits) | declared_modules(edits)
    edits = [replace(edit, kind="test") if edit.path in data else edit for edit in edits]
    parts = [edit.parts() for edit in edits]
    files = [
        ChangedFile(path=one.path, kind=its[0].kind, status=one.status, added=one.added, removed=one.removed)
        for one, its in zip(changes, parts, strict=True)
    ]
    edits = [part for its in parts for part in its]
    readable = {path: text for path in [*tests, *data] if (text := after.get(path)) and len(text) <= MAX_BYTES}
    readable |= {e.path: inline_tests.tests_of(e.path, after[e.path]) for e in edits if e.whole and e.after}
    return Split(project, workspaces, head, base, files, Change(edits, readable))


def test_names(path: str, content: bytes | None) -> set[str]:
    """The names of the tests and examples in a file."""
    declared = {name for name, _ in syntax.declared_tests(parse(path, content or b""))}
    return declared | {test.example for test in inline_tests.outline(path, content).tests if test.example}


def declared_modules(edits: list[Edit]) -> set[str]:
    """The files of the modules that changed source declares for tests alone, as with `#[cfg(test)] mod checks;`."""
    stems = set()
    for edit in edits:
        file = PurePosixPath(edit.path)
        tests = (test for side in (edit.before, edit.after) for test in inline_tests.outline(edit.path, side).tests)
        stems |= {at / test.module for test in tests if test.module for at in (file.parent, file.with_suffix(""))}
    files = (PurePosixPath(edit.path) for edit in edits if edit.kind == "source" and inline_tests.may_hold(edit.path))
    return {str(file) for file in files if stems.intersection([file.with_suffix(""), *file.parents])}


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
