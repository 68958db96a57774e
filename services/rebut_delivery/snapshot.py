"""The start of a run: the commits that it works on, published for the other services."""

from rebut_delivery.origin import Mirror, open_origin
from rebut_delivery.settings import DeliverySettings
from rebut_repo.git import has_uncommitted_work, merge_base
from rebut_repo.workspaces import Workspaces
from rebut_schemas.issue import Issue
from rebut_schemas.results import SnapshotTaken
from rebut_schemas.work import TakeSnapshot
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError


async def take_snapshot(settings: DeliverySettings, workspaces: Workspaces, request: TakeSnapshot) -> SnapshotTaken:
    source = request.source
    base, head, issue = source.base, source.head, None
    async with open_origin(settings, source) as origin:
        if origin.forge and not head:
            origin.forge.require_credential()
        await origin.refresh()
        if isinstance(origin, Mirror):
            issue = await _read(settings, origin, workspaces.blobs, request.issue)
            if head and "://" in head:
                base, head = await _fetch_pull(settings, origin, head, base)
        base = base or await (origin.default_branch() if head else origin.current())
        branches = await origin.branches()

    # Git would prefer a tag of the same name.
    start, tip = branches.get(base, base), head and branches.get(head, head)
    if tip:
        start = await merge_base(origin.path, start, tip)
    workspace = await workspaces.snapshot(origin.path, start, tip)
    is_dirty = not source.forge and await has_uncommitted_work(origin.path)
    return SnapshotTaken(
        workspace=workspace,
        base_branch=base if base in branches else None,
        warnings=[f"Uncommitted work in {origin.path} is left out. Commit it first to include it."] * is_dirty,
        issue=issue,
    )


async def _read(settings: DeliverySettings, mirror: Mirror, blobs: Blobs, issue: Issue | None) -> Issue | None:
    """Only from the run's own repository: the token may see others, which whoever started the run may not."""
    from rebut_delivery import intake
    from rebut_delivery.forges import registry

    url = issue.url if issue and not issue.text else None
    if not url or not registry.locate(settings, url):
        return None
    if not (thread := registry.thread_in(settings, mirror.forge, url)):
        raise RebutError(f"{url} is not an issue of {mirror.forge.url}.", "Give the issue's text instead.")
    found = await (intake.read_pull_request if thread.is_pull else intake.read_issue)(settings, url, blobs)
    return found[0] if found else None


async def _fetch_pull(settings: DeliverySettings, mirror: Mirror, url: str, base: str | None) -> tuple[str, str]:
    """The forge keeps a ref for each pull request, which also reaches those from forks."""
    from rebut_delivery.forges import registry

    thread = registry.thread_in(settings, mirror.forge, url)
    if not thread or not thread.is_pull:
        raise RebutError(f"{url} is not a pull request of {mirror.forge.url}.", "Check the address.")
    ref = mirror.forge.pull_ref.format(thread.number)
    pull = await mirror.forge.pull(thread.number)
    await mirror.fetch(ref)
    return base or pull.base, ref
