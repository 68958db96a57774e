"""Names the submodules and Git LFS files whose content the tests did not have."""

from rebut_repo.workspaces.linked import contents_of
from rebut_schemas.evidence import NotRun
from rebut_shared.wording import listed
from rebut_verifier.techniques.base import Contribution, Verification

WHY = "The clone lacks the content. `git submodule update --init --recursive` or `git lfs fetch` brings it."


async def apply(verification: Verification) -> Contribution:
    workspaces, head = verification.executor.workspaces, verification.runs.split.head
    lacking = {name for name, pieces in (await contents_of(head, workspaces.blobs)).items() if pieces is None}
    sides = [await workspaces.files(head, commit) for commit in (head.base, head.commit)] if lacking else []
    missing = {path for files in sides for path, entry in files.items() if entry.id in lacking}
    changed = missing & {edit.path for edit in verification.change.edits if edit.kind != "docs"}
    return Contribution(blocked_by=gaps(changed), not_run=gaps(missing - changed))


def gaps(paths: set[str]) -> list[NotRun]:
    return [NotRun(what=f"the submodules or LFS files {listed(sorted(paths))}", why=WHY)] if paths else []
