"""The start of a run: the commits that it works on, published for the other services."""

from pathlib import Path

from rebut_delivery.origin import Mirror, Origin, open_origin
from rebut_delivery.settings import DeliverySettings
from rebut_repo.git import GitError, git, has_uncommitted_work, merge_base, resolve
from rebut_repo.workspaces import Workspaces, history
from rebut_schemas.results import HistoryPacked, Restored, SnapshotTaken
from rebut_schemas.work import PackHistory, RestoreSnapshot, TakeSnapshot
from rebut_shared.blobs import BlobLost
from rebut_shared.errors import Outage
from rebut_shared.tasks import both


async def take_snapshot(settings: DeliverySettings, workspaces: Workspaces, request: TakeSnapshot) -> SnapshotTaken:
    source = request.source
    base, head, issue = source.base, source.head, None
    async with open_origin(settings, source) as origin:
        if origin.forge and not head:
            origin.forge.require_credential()
        await origin.refresh()
        if isinstance(origin, Mirror):
            from rebut_delivery import intake, pulls

            await pulls.earlier_pull(settings, origin.forge, request.follows)
            if request.issue and request.issue.url and not request.issue.text:
                issue = await intake.read_own_issue(settings, origin.forge, request.issue.url, workspaces.blobs)
            if head and "://" in head:
                pull = await intake.read_own_pull(settings, origin.forge, head)
                # The forge's own ref also reaches a pull request from a fork.
                base, head = base or pull.base, origin.forge.pull_ref.format(pull.number)
                await origin.fetch(head)
        if request.follows:
            head = await origin.tip_to_extend(request.follows.branch)
        base = base or await (origin.default_branch() if head else origin.current())
        branches = await origin.branches()

    # Git would prefer a tag of the same name.
    start, tip = branches.get(base, base), head and branches.get(head, head)
    if tip:
        start = await merge_base(origin.path, start, tip)
        if request.issue and not (issue or request.issue.text or request.issue.url):
            issue = await workspaces.blobs.issue(request.issue.title, await _messages(origin.path, start, tip))
    workspace, warnings = await both(workspaces.snapshot(origin.path, start, tip), _left_out(origin))
    base_branch = base if base in branches else None
    return SnapshotTaken(workspace=workspace, base_branch=base_branch, issue=issue, warnings=warnings)


async def _left_out(origin: Origin) -> list[str]:
    if origin.forge or not await has_uncommitted_work(origin.path):
        return []
    return [f"Uncommitted work in {origin.path} is left out. Commit it first to include it."]


async def _messages(repo: Path, start: str, tip: str) -> str:
    """What a branch's latest commits say of themselves, as the intent of a review that was given none."""
    options = ("--reverse", "--no-merges", "--no-show-signature", "--max-count=50", "--format=%B")
    log = await git(repo, "log", *options, f"{start}..{await resolve(repo, tip)}", "--")
    return f"Its commit messages:\n\n{log.decode(errors='replace').strip()}" if log else ""


async def restore_snapshot(settings: DeliverySettings, workspaces: Workspaces, request: RestoreSnapshot) -> Restored:
    old = request.workspace
    async with open_origin(settings, request.source) as origin:
        await origin.refresh()
    if await origin.has(old.base):
        new = await workspaces.snapshot(origin.path, old.base)
    else:
        try:
            cached = await workspaces.open(old.model_copy(update={"commit": old.base}))
        except BlobLost:
            cause = f"The stored copy of the base, {old.base[:12]}, was lost, and the repository no longer has it."
            raise Outage(cause, "Fetch that commit from a clone that has it.") from None
        new = await workspaces.snapshot(cached, old.base)
    blobs = {name: getattr(new, name) for name in ("snapshot", "overlay", "foreign", "linked")}
    return Restored(workspace=old.model_copy(update=blobs))


async def pack_history(settings: DeliverySettings, workspaces: Workspaces, request: PackHistory) -> HistoryPacked:
    async with open_origin(settings, request.source) as origin:
        try:
            return await history.publish(origin.path, request.base, workspaces.blobs)
        except GitError:  # another replica took the snapshot
            await origin.refresh()
            return await history.publish(origin.path, request.base, workspaces.blobs)
