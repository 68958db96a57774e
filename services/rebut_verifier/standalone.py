"""`rebut verify`: the verifier on a local repository, with no model and no bus."""

import time
from datetime import UTC, date, datetime
from pathlib import Path

from rebut_repo.git import default_branch, fork_point, git_text, resolve
from rebut_repo.project import Project
from rebut_repo.project.config import read_recipe
from rebut_repo.sandbox import SandboxSettings
from rebut_repo.working_tree import WorkingTree, working_tree
from rebut_repo.workspaces import Workspaces
from rebut_schemas.evidence import Declarations, Evidence
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs, FolderBucket
from rebut_shared.errors import RebutError
from rebut_shared.files import make_private
from rebut_shared.masking import mask_record
from rebut_verifier.execution.executor import Executor
from rebut_verifier.settings import VerifierSettings
from rebut_verifier.verify import verify

RECENT_SECONDS = 90 * 24 * 3600


def logs_folder(settings: VerifierSettings) -> Path:
    return settings.home / "evidence" / "logs"


def evidence_path(settings: VerifierSettings, evidence: Evidence) -> Path:
    return settings.home / "evidence" / f"{evidence.base[:12]}-{evidence.head[:12]}.json"


def local_workspaces(settings: SandboxSettings) -> Workspaces:
    return Workspaces(settings.cache, Blobs(FolderBucket(settings.cache / "packs")))


async def day_of_old_change(repo: Path, workspace: Workspace) -> date | None:
    """None for a recent one, which may be what adapts the project to the newest releases, and for a false date."""
    stamps = [await git_text(repo, "log", "-1", "--format=%ct", each) for each in (workspace.base, workspace.commit)]
    base, head = (int(stamp.rpartition("\n")[2] or 0) for stamp in stamps)
    return datetime.fromtimestamp(head, UTC).date() if base <= head < time.time() - RECENT_SECONDS else None


async def verify_branch(
    settings: VerifierSettings,
    repo: Path,
    base: str | None,
    head: str,
    declarations: Declarations,
    config: Path | None = None,
    recipe: str = "",
) -> Evidence:
    """`config` takes the place of the base's rebut.toml, and of the model-written `recipe`."""
    start = await fork_point(repo, base, head)
    if not base and start == await resolve(repo, head):
        raise RebutError(
            f"{head} has no commit that {await default_branch(repo)} lacks, so there is nothing to verify.",
            "Give --uncommitted for the working tree, or an earlier commit as --base.",
        )
    workspace = await local_workspaces(settings).snapshot(repo, start, head)
    workspace.as_of = await day_of_old_change(repo, workspace)
    return await _verify(settings, workspace, declarations, config, recipe)


async def verify_uncommitted(
    settings: VerifierSettings,
    repo: Path,
    base: str | None,
    declarations: Declarations,
    config: Path | None = None,
    recipe: str = "",
) -> Evidence:
    """The working tree, together with the branch's own commits."""
    async with working_tree(repo, settings.cache) as tree:
        start = await fork_point(tree.top, base, tree.head)
        if not await tree.differs_from(start):
            raise RebutError(
                f"The working tree does not differ from {base or await default_branch(repo)}, so there is nothing to "
                "verify.",
                "Change a file, or name an earlier commit as the base.",
            )
        return await verify_working_tree(settings, tree, start, declarations, config, recipe)


async def verify_working_tree(
    settings: VerifierSettings,
    tree: WorkingTree,
    start: str,
    declarations: Declarations,
    config: Path | None = None,
    recipe: str = "",
) -> Evidence:
    workspace = await local_workspaces(settings).snapshot(tree.top, start, tree.commit, tree.holder)
    return await _verify(settings, workspace, declarations, config, recipe)


async def _verify(
    settings: VerifierSettings, workspace: Workspace, declarations: Declarations, config: Path | None, recipe: str
) -> Evidence:
    make_private(logs_folder(settings).parent)
    workspaces = local_workspaces(settings)
    workspace.recipe = "" if config else recipe
    project = await Project.load(workspaces, workspace, settings, read_recipe(config) if config else None)
    project.recipe = f"--config {config.name}" if config else project.recipe
    await project.sandbox.check()
    executor = Executor(project, workspaces, Blobs(FolderBucket(logs_folder(settings))))
    return mask_record(await verify(executor, workspace, declarations, settings.verifier))
