"""Where the code comes from, and how a commit travels between services that share no disk."""

from datetime import date
from typing import Literal

from rebut_schemas.base import Blob, Commit, Model

Forge = Literal["github", "gitlab", "gitea"]


class Source(Model):
    """The repository that a run works on."""

    location: str
    """A folder, or the repository's web address on its forge. Priors are kept under it."""
    forge: Forge | None = None
    base: str | None = None
    """The branch or commit to start from: by default a folder's HEAD, or a forge's default branch."""
    head: str | None = None
    """An existing branch, or a pull request's address, whose change is to be reviewed or continued."""


class Workspace(Model):
    """A commit, with all that a worker needs to check it out."""

    commit: Commit
    base: Commit
    snapshot: list[Blob]
    """A git pack of one commit without its history, in pieces: the base, or another where there is an `overlay`."""
    overlay: list[Blob] = []
    """A git pack of what the base has and `snapshot` lacks, in pieces."""
    foreign: bool = False
    """Whether the commit in `snapshot` is outside the base's history, so that no command may see its objects."""
    change: Blob | None = None
    """A git pack of what leads from the base to `commit`."""
    tag: str | None = None
    """The base's nearest tag, for builds that read their version from git."""
    as_of: date | None = None
    """The day on which an old change was made. Without a lock file, Python's set-up takes no later releases."""
    repository: str | None = None
    """Tells the repository from all others. No environment is shared between two."""
    linked: Blob | None = None
    """An index of the submodules and Git LFS files of the snapshot, with the content that could be had."""
    recipe: str = ""
    """Model-written TOML that says how the project is set up and tested, where the base does not."""


class ChangedFile(Model):
    path: str
    kind: Literal["source", "test", "settings", "manifest", "docs"]
    status: Literal["added", "modified", "deleted"]
    added: int = 0
    removed: int = 0
