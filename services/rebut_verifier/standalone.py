"""`rebut verify`: the verifier on a local repository, with no model and no bus."""

from pathlib import Path

from rebut_repo.git import merge_base
from rebut_repo.project import Project
from rebut_repo.project.config import read_recipe
from rebut_repo.workspaces import Workspaces
from rebut_schemas.evidence import Declarations, Evidence
from rebut_shared.blobs import Blobs, FolderBucket
from rebut_verifier.execution.executor import Executor
from rebut_verifier.settings import VerifierSettings
from rebut_verifier.verify import verify


def logs_folder(settings: VerifierSettings) -> Path:
    return settings.home / "evidence" / "logs"


async def verify_branch(
    settings: VerifierSettings, repo: Path, base: str, head: str, declarations: Declarations, recipe: Path | None = None
) -> Evidence:
    workspaces = Workspaces(settings.cache, Blobs(FolderBucket(settings.cache / "packs")))
    workspace = await workspaces.snapshot(repo, await merge_base(repo, base, head), head)
    project = await Project.load(workspaces, workspace, settings, read_recipe(recipe) if recipe else None)
    project.recipe = f"--config {recipe.name}" if recipe else ""
    await project.sandbox.check()
    executor = Executor(project, workspaces, Blobs(FolderBucket(logs_folder(settings))))
    return await verify(executor, workspace, declarations, settings.verifier)
