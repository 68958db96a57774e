"""`rebut verify`: the verifier on a local repository, with no model and no bus."""

from pathlib import Path

from rebut_repo.git import merge_base
from rebut_repo.project import Project
from rebut_repo.project.config import read_recipe
from rebut_repo.sandbox import SandboxSettings
from rebut_repo.workspaces import Workspaces
from rebut_schemas.evidence import Declarations, Evidence
from rebut_shared.blobs import Blobs, FolderBucket
from rebut_shared.files import make_private
from rebut_verifier.execution.executor import Executor
from rebut_verifier.settings import VerifierSettings
from rebut_verifier.verify import verify


def logs_folder(settings: VerifierSettings) -> Path:
    return settings.home / "evidence" / "logs"


def local_workspaces(settings: SandboxSettings) -> Workspaces:
    return Workspaces(settings.cache, Blobs(FolderBucket(settings.cache / "packs")))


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
    workspace.recipe = "" if config else recipe
    project = await Project.load(workspaces, workspace, settings, read_recipe(config) if config else None)
    project.recipe = f"--config {config.name}" if config else project.recipe
    await project.sandbox.check()
    executor = Executor(project, workspaces, Blobs(FolderBucket(logs_folder(settings))))
    return await verify(executor, workspace, declarations, settings.verifier)
