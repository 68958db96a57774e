"""`rebut verify`: the verifier on a local repository, with no model and no bus."""

import time
from datetime import UTC, date, datetime
from pathlib import Path

from rebut_repo.git import git_text, merge_base
from rebut_repo.project import Project
from rebut_repo.project.config import read_recipe
from rebut_repo.sandbox import SandboxSettings
from rebut_repo.workspaces import Workspaces
from rebut_schemas.evidence import Declarations, Evidence
from rebut_schemas.workspace import Workspace
from rebut_shared.blobs import Blobs, FolderBucket
from rebut_shared.files import make_private
from rebut_shared.masking import mask_record
from rebut_verifier.execution.executor import Executor
from rebut_verifier.settings import VerifierSettings
from rebut_verifier.verify import verify

RECENT_SECONDS = 90 * 24 * 3600


def logs_folder(settings: VerifierSettings) -> Path:
    return settings.home / "evidence" / "logs"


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
    base: str,
    head: str,
    declarations: Declarations,
    config: Path | None = None,
    recipe: str = "",
) -> Evidence:
    """`config` takes the place of the base's rebut.toml, and of the model-written `recipe`."""
    make_private(logs_folder(settings).parent)
    workspaces = local_workspaces(settings)
    workspace = await workspaces.snapshot(repo, await merge_base(repo, base, head), head)
    workspace.as_of = await day_of_old_change(repo, workspace)
    workspace.recipe = "" if config else recipe
    project = await Project.load(workspaces, workspace, settings, read_recipe(config) if config else None)
    project.recipe = f"--config {config.name}" if config else project.recipe
    await project.sandbox.check()
    executor = Executor(project, workspaces, Blobs(FolderBucket(logs_folder(settings))))
    return mask_record(await verify(executor, workspace, declarations, settings.verifier))
