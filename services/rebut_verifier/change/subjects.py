"""The source that new tests are likeliest to be about, where the change itself names none."""

import posixpath
import re

from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.change.split import Split

MOST_FILES = 12
MOST_BYTES = 300_000


def names_in_new_tests(change: Change) -> set[str]:
    """The words on the lines that the change adds, which are those of tests or doctests."""
    rows = ((edit, (edit.after or b"").decode(errors="replace").split("\n")) for edit in change.of("test", "source"))
    return {word for edit, lines in rows for line in edit.added_lines for word in re.findall(r"\w+", lines[line - 1])}


async def subjects(split: Split) -> list[Edit]:
    """Source files as if they were new, those that the tests name first."""
    project, workspaces, change = split.project, split.workspaces, split.change
    paths = [path for path in await workspaces.files(split.head) if syntax.grammar(path)]
    texts = await workspaces.read_many(split.head, [path for path in paths if project.kind(path) == "source"])
    new, changed = names_in_new_tests(change), change.of("test", "source")
    mentioned = {word for edit in changed for word in re.findall(r"\w+", (edit.after or b"").decode(errors="replace"))}
    folders = {posixpath.dirname(edit.path) for edit in changed}
    words = {path: new.intersection(re.findall(r"\w+", text.decode(errors="replace"))) for path, text in texts.items()}
    files_with = {word: sum(word in its for its in words.values()) for word in new}

    def likelihood(path: str) -> float:
        """A word that few files hold says more."""
        is_named, is_beside = syntax.module_name(path) in mentioned, posixpath.dirname(path) in folders
        return is_named + is_beside / 2 + sum(1 / files_with[word] for word in words[path])

    likeliest = sorted((path for path in texts if len(texts[path]) <= MOST_BYTES), key=likelihood, reverse=True)
    parts = (part for path in likeliest[:MOST_FILES] for part in Edit(path, "source", None, texts[path]).parts())
    return [part for part in parts if part.kind == "source" and part.new]
