"""A base that was amended, rebased or force-pushed away while its run worked. The change stays where it was proven."""

import json
from contextlib import suppress

from rebut_delivery.origin import Origin
from rebut_repo.git import GitError, git
from rebut_repo.workspaces import Workspaces, history
from rebut_schemas.results import HistoryPacked
from rebut_schemas.run import Hazard, Run
from rebut_shared.blobs import BlobLost
from rebut_shared.errors import Outage


async def bring_back(origin: Origin, workspaces: Workspaces, run: Run, ancestors: HistoryPacked | None) -> None:
    """Gives a repository the base that git has collected, if the run's copy reaches back to history that it has."""
    workspace = run.milestones[-1].workspace
    if await origin.has(workspace.base):
        return
    repo = await workspaces.open(workspace)
    stores = [str(repo / "objects")]
    if ancestors and ancestors.pack:
        with suppress(BlobLost):
            seen = await history.unpack(repo, workspace.base, ancestors.pack, ancestors.older, workspaces.blobs)
            stores.append(seen["GIT_ALTERNATE_OBJECT_DIRECTORIES"])
    lent = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(json.dumps(store, ensure_ascii=False) for store in stores)}
    try:
        objects = await git(origin.path, "rev-list", "--objects", workspace.base, "--not", "--all", "--", env=lent)
    except GitError:
        raise Outage(
            f"The run's base, {workspace.base[:12]}, is gone from {run.repo}, with the history that led to it.",
            f"Fetch that commit from a clone that has it, or take the change with `rebut show {run.run} --diff`.",
        ) from None
    pack = await git(origin.path, "pack-objects", "--stdout", "--window=0", stdin=objects, env=lent)
    await git(origin.path, "index-pack", "--stdin", stdin=pack)


def hazard(run: Run) -> Hazard:
    """A push would publish again what the rewriting removed, which may be a secret."""
    base = run.milestones[-1].workspace.base
    detail = f"It no longer has the run's base, {base[:12]}. The pull request would bring back what was taken out."
    return Hazard(id="rewritten-base", kind="rewritten-base", path=run.base_branch or base[:12], detail=detail)


def warning(run: Run, branch: str) -> str:
    base = run.milestones[-1].workspace.base[:12]
    return (
        f"The base, {base}, was rewritten during the run. The change was proven on it and stays on it. To move it: "
        f"`git rebase --onto {run.base_branch or 'HEAD'} {base} {branch}`, then `rebut verify`."
    )
