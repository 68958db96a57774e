"""Gives the new source the old benchmark, since a change cannot choose how it is timed."""

import re

from rebut_repo.project.file_kinds import named_files
from rebut_schemas.workspace import Workspace
from rebut_verifier.change import syntax
from rebut_verifier.change.split import Split

BENCHMARK = re.compile(r"bench|(^|[/_.-])(perf|performance|profil(e|ing)|timing|speed)([/_.-])", re.IGNORECASE)
PROGRAM = re.compile(r".*\.(c|cc|cpp|h|hpp|cs|rb|php|swift|scala|exs?|hs|lua|pl|pyx|zig|vue|svelte)")
"""Source in languages that Rebut does not parse. Any other such file may be the benchmark's input."""


async def under_old_benchmark(split: Split, command: str) -> tuple[Workspace, list[str]]:
    """The head with the base's tests, settings, data and benchmark, and the other changed files that were put back."""
    project, workspaces, head = split.project, split.workspaces, split.head
    old = await workspaces.files(head, split.base)
    code = await workspaces.read_many(head, [path for path in old if syntax.grammar(path)], split.base)
    code |= {path: text for path, text in split.change.tests.items() if path not in code and syntax.grammar(path)}
    named = named_files([command], project.directory, old)
    words = set(re.findall(r"\w+", command))

    def users(path: str) -> set[str]:
        name = re.compile(rb"\b%s\b" % re.escape(syntax.module_name(path).encode(errors="replace")))
        return {other for other, text in code.items() if other != path and name.search(text)}

    def is_driver(path: str) -> bool:
        """A file that is named as a benchmark, or that the command runs and no other code uses."""
        is_run = path in named or syntax.module_name(path) in words
        return bool(BENCHMARK.search(path) or (is_run and not users(path)))

    def is_benchmark(path: str) -> bool:
        if path not in old:
            return bool(BENCHMARK.search(path) or named_files([command], project.directory, [path]))
        if not syntax.grammar(path) and not PROGRAM.fullmatch(path):
            return True
        return is_driver(path) or bool((its := users(path)) and all(map(is_driver, its)))

    restored = [edit.path for edit in split.change.of("source", "docs") if is_benchmark(edit.path)]
    return await workspaces.commit(await split.hold(), {path: old.get(path) for path in restored}), restored
