"""Where snapshots come from and branches go: the user's folder, or a mirror of a repository on a forge."""

import base64
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rebut_delivery.settings import DeliverySettings
from rebut_repo.git import GitError, default_branch, git, git_text
from rebut_repo.workspaces.trees import read_objects
from rebut_schemas.workspace import Source
from rebut_shared.errors import Outage, RebutError
from rebut_shared.files import locked

if TYPE_CHECKING:
    from rebut_delivery.forges.base import Repository

OVERTAKEN = re.compile(r"\((fetch first|non-fast-forward|failed to update ref)\)|cannot lock ref")
TOKEN_REFUSED = re.compile(r"Authentication failed|could not read Username|(?:error:|HTTP) 401")
UNREACHABLE = re.compile(rf"unable to access|RPC failed|early EOF|{TOKEN_REFUSED.pattern}")


class Overtaken(Exception):
    """Someone else wrote to the branch first."""


class Origin:
    """A repository in a folder. Only objects and the run's own branch are ever written there."""

    forge: "Repository | None" = None

    def __init__(self, path: Path) -> None:
        self.path = path

    async def refresh(self) -> None:
        await git(self.path, "rev-parse", "--git-dir")

    async def has(self, commit: str) -> bool:
        return await read_objects(self.path, [commit], "commit") != [None]

    async def reaches(self, commit: str, branch: str | None) -> bool:
        """Whether the commit is in the branch's history or, with no such branch, in that of anything that is named."""
        tip = (await self.branches()).get(branch or "")
        heads = [tip] if tip else ["--branches", "--tags", "--remotes", "--ignore-missing", "HEAD"]
        return not await git(self.path, "rev-list", "--max-count=1", commit, "--not", *heads, "--")

    async def branches(self) -> dict[str, str]:
        rows = await git_text(self.path, "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(row.split(" ") for row in rows.split("\n") if row)

    async def current(self) -> str:
        """What a run starts from when no base is named."""
        return await git_text(self.path, "branch", "--show-current") or "HEAD"

    async def default_branch(self) -> str:
        return await default_branch(self.path)

    async def tip_to_extend(self, branch: str) -> str:
        """The last commit of a delivered branch. Refuses one to which no commit can be added."""
        if not (tip := (await self.branches()).get(branch)):
            raise RebutError(f"The branch {branch} has been deleted.", "Restore it, or start a new run.")
        await self._refuse_checked_out(branch)
        return tip

    async def _refuse_checked_out(self, branch: str) -> None:
        for entry in (await git_text(self.path, "worktree", "list", "--porcelain")).split("\n\n"):
            if f"branch refs/heads/{branch}" in (rows := entry.split("\n")):
                raise RebutError(
                    f"{branch} is checked out in {rows[0].removeprefix('worktree ')}, and Rebut changes no checkout.",
                    "Switch to another branch there, or run `git switch --detach`.",
                )

    async def publish(self, branch: str, commit: str, tip: str | None) -> None:
        """Moves the branch forward from `tip`, or creates it."""
        await self._refuse_checked_out(branch)
        try:
            await git(self.path, "update-ref", "--no-deref", f"refs/heads/{branch}", commit, tip or "")
        except GitError:
            if (await self.branches()).get(branch) != tip:
                raise Overtaken from None
            raise


class Mirror(Origin):
    forge: "Repository"

    def __init__(self, cache: Path, forge: "Repository") -> None:
        super().__init__(cache.absolute() / "mirrors" / hashlib.sha256(forge.url.encode()).hexdigest()[:24])
        self.forge = forge
        self._default = ""

    async def refresh(self) -> None:
        self._default = (await self.forge.project()).default_branch
        await self.fetch("refs/heads/*", "refs/tags/*")

    async def fetch(self, *refs: str) -> None:
        async with locked(self.path):
            await git(self.path.parent, "init", "--quiet", "--bare", "--template=", str(self.path))
            self.path.touch()
            for stale in [*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")]:
                stale.unlink()  # left by a fetch that was killed
            await self._remote("fetch", "--quiet", "--prune", f"{self.forge.url}.git", *(f"+{r}:{r}" for r in refs))

    async def current(self) -> str:
        return self._default

    async def default_branch(self) -> str:
        return self._default

    async def publish(self, branch: str, commit: str, tip: str | None) -> None:
        try:
            await self._remote("push", "--quiet", f"{self.forge.url}.git", f"{commit}:refs/heads/{branch}")
        except RebutError as error:
            if OVERTAKEN.search(error.cause):
                raise Overtaken from None
            raise

    async def _remote(self, *command: str, refused: bool = False) -> None:
        """Runs git against the forge. The token is only in its environment, never in an address or a file."""
        config = {"http.followRedirects": "false", "http.lowSpeedLimit": "1", "http.lowSpeedTime": "300"}
        if token := await self.forge.token(refused):
            login = base64.b64encode(f"{self.forge.git_user}:{token}".encode()).decode()
            config[f"http.{self.forge.account.url}/.extraHeader"] = f"Authorization: Basic {login}"
        try:
            await git(self.path, *command, env=configured(config))
        except GitError as error:
            if TOKEN_REFUSED.search(error.stderr) and not refused:
                return await self._remote(*command, refused=True)  # an App gets a new token
            cause = f"`git {command[0]}` failed for {self.forge.url}: {error.stderr}"
            failure = Outage if UNREACHABLE.search(error.stderr) else RebutError
            raise failure(cause, "Check the forge and the token's rights, then resume the run.") from None


def configured(config: dict[str, str]) -> dict[str, str]:
    """Git settings as environment variables."""
    env = {"GIT_CONFIG_COUNT": str(len(config))}
    for number, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


@asynccontextmanager
async def open_origin(settings: DeliverySettings, source: Source) -> AsyncIterator[Origin]:
    if source.forge is None:
        yield Origin(Path(source.location))
        return
    from rebut_delivery.forges import registry

    async with registry.connect(settings, registry.place_of(settings, source)) as repository:
        yield Mirror(settings.cache, repository)
