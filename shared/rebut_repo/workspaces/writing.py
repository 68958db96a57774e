"""Makes a commit with no index, at a cost that follows the change and not the repository."""

import os
from pathlib import Path

from rebut_repo.git import git_text
from rebut_repo.workspaces.trees import FILE, Entry

# The same change on the same parent is the same commit, so a repeated request finds its cached results.
NAME, EMAIL, DATE = "Rebut", "rebut@localhost", "946684800 +0000"
AUTHORSHIP = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in {"NAME": NAME, "EMAIL": EMAIL, "DATE": DATE}.items()
}


def edit_command(path: str, content: bytes | Entry | None, old: Entry | None) -> bytes:
    """Tells `git fast-import` what a path is to hold. Each byte of the path is escaped, so none can be a command."""
    name = '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
    if isinstance(content, bytes):
        return f"M {old.mode if old and old.is_file else FILE} inline {name}\n".encode() + _data(content)
    return (f"M {content.mode} {content.id} {name}\n" if content else f"D {name}\n").encode()


async def write_commit(repo: Path, parent: str, edits: list[bytes], message: str) -> tuple[str, str]:
    """The ids of the new commit and of its tree. No ref is left pointing to it."""
    head = f"commit refs/new\nmark :1\ncommitter {NAME} <{EMAIL}> {DATE}\n".encode() + _data(message.encode())
    stream = [head, f"from {parent}\n".encode(), *edits, b'\nget-mark :1\nls :1 ""\nreset refs/new\n\ndone\n']
    commit, *_, tree = (await git_text(repo, "fast-import", "--quiet", "--done", stdin=b"".join(stream))).split()
    return commit, tree


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
