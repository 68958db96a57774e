"""Runs the repository's extra checks, such as lint or types. One that passes on the base must still pass."""

import posixpath
import re
from dataclasses import dataclass

from rebut_repo.project import SetupFailed, Suite
from rebut_repo.project.file_kinds import called_files
from rebut_repo.workspaces import Entry
from rebut_schemas.evidence import CheckResult, NotRun, Outcome, TestFailure
from rebut_shared.tasks import side_by_side
from rebut_verifier.execution.executor import Executor, Tree
from rebut_verifier.execution.messages import tail
from rebut_verifier.execution.suite_result import CRASHES, NOT_FOUND
from rebut_verifier.techniques.base import Contribution, Verification

TOOL_SETTINGS = re.compile(
    r"(.*/)?(\.[^/]+|[jt]sconfig[^/]*\.json|(biome|pyrightconfig)\.jsonc?|(clippy|rustfmt)\.toml|pylintrc"
    r"|(prettier|stylelint)\.config\.\w+)"
)
TOOLING = re.compile(r"(.*/)?(scripts|tools|ci|bin|hack|\.github)/.*|.*(lint|check)[^/]*|.*\.(sh|toml|ini|cfg)")
"""Among the files that a check's script calls, those that are not the product."""


@dataclass(frozen=True)
class CheckRun:
    outcome: Outcome
    output: bytes
    ending: str
    is_missing: bool = False


async def apply(verification: Verification) -> Contribution:
    executor, trees = verification.executor, verification.runs.trees
    found = Contribution()
    if not executor.project.checks:
        return found
    heads = {tree.id: tree for tree in (await under_base_settings(verification), trees["green"])}.values()
    deleted = {edit.path for edit in verification.change.of("manifest") if edit.after is None}
    commands = {}
    for name, (command, suite) in executor.project.checks.items():
        # A project may give up a lock file, as for another tool's.
        if suite and posixpath.normpath(f"{suite.directory}/{name.partition(' ')[0]}") in deleted:
            found.not_run.append(NotRun(what=f"the check {name}", why="The change deletes that lock file."))
        else:
            commands[name] = command, suite
    sides = (
        side_by_side(*(run(executor, *each, tree) for tree in (trees["baseline"], *heads)))
        for each in commands.values()
    )
    for (name, (command, _)), (base, *afters) in zip(commands.items(), await side_by_side(*sides), strict=True):
        head = min(afters, key=lambda each: ("failed", "not-run", "passed").index(each.outcome))
        before, after = ("not-run" if base.is_missing and each.is_missing else each.outcome for each in (base, head))
        log = await executor.logs.put(head.output)
        found.checks.append(CheckResult(name=name, command=command, before=before, after=after, output=log))
        if (before, after) == ("passed", "failed"):
            how = " with the base's scripts and settings" if afters[-1].outcome == "passed" else ""
            found.failures.append(TestFailure(test=name, message=f"`{command}` failed{how}.\n{tail(head.output)}"))
        elif "not-run" in (before, after) and after != "passed":
            where, ending = ("After the change", head.ending) if after == "not-run" else ("On the base", base.ending)
            gap = NotRun(what=f"the check {name}", why=f"{where}, `{command}` {ending}.")
            (found.not_run if base.outcome == "failed" else found.blocked_by).append(gap)
    return found


async def run(executor: Executor, command: str, suite: Suite | None, tree: Tree) -> CheckRun:
    async def work() -> CheckRun:
        try:
            async with executor.session(tree.workspace) as session:
                done = await session.run(command, timeout=executor.limit, suite=suite)
        except SetupFailed as error:
            return CheckRun("not-run", error.cause.encode(errors="replace"), "could not be set up")
        if done.timed_out:
            return CheckRun("not-run", done.output, f"was stopped after {done.seconds:.0f} s")
        if done.overflow:
            return CheckRun("not-run", done.output, f"was stopped at {done.overflow}")
        if done.exit_code in CRASHES:
            return CheckRun("not-run", done.output, f"crashed with status {done.exit_code}")
        if done.exit_code == NOT_FOUND:
            return CheckRun("failed", done.output, "calls a program that is not installed", is_missing=True)
        return CheckRun("passed" if done.ok else "failed", done.output, f"ended with status {done.exit_code}")

    return await executor.once((command, suite and suite.name, tree.id), work)


async def under_base_settings(verification: Verification) -> Tree:
    """The head's source and tests, with the base's scripts and settings."""
    executor, green = verification.executor, verification.runs.trees["green"]
    project, workspaces, head = executor.project, executor.workspaces, green.workspace
    old, new = await workspaces.files(head, head.base), await workspaces.files(head)
    folders = {project.directory, *(suite.directory for suite in project.suites)}
    manifests = [f"{folder}/package.json".removeprefix("./") for folder in folders]
    texts = await workspaces.read_many(head, [*project.scripts, *manifests], head.base)
    lines = [line for text in texts.values() for line in re.split(r'[\n"]', text.decode(errors="replace"))]
    called = {path for folder in folders for path in called_files(lines, folder, old)}
    scripts = project.scripts | {path for path in called if TOOLING.fullmatch(path)}
    files: dict[str, Entry | None] = {}
    for edit in verification.change.edits:
        if edit.path in scripts or (edit.kind == "source" and TOOL_SETTINGS.fullmatch(edit.path)):
            files[edit.path] = old.get(edit.path)
        elif project.kind(edit.path) == "test" or edit.whole:
            files[edit.path] = new.get(edit.path)
    judged = await workspaces.commit(await project.compose(head, source=head.commit, tests=head.base), files)
    return await executor.tree("green", judged, green.source, green.tests)
