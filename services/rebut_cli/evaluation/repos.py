"""A private repository for each task. It holds the base and its past, and nothing that came later."""

import re
import shutil
from pathlib import Path

import tomli_w

from rebut_cli.evaluation.tasks import Task
from rebut_repo.git import git, resolve
from rebut_repo.workspaces import AUTHORSHIP
from rebut_shared.files import locked


async def task_repo(task: Task, beside: Path, folder: Path) -> Path:
    """`beside` is the folder of the tasks file."""
    async with locked(folder):
        if not folder.exists():
            draft = folder.with_name(f".{folder.name}")
            shutil.rmtree(draft, ignore_errors=True)
            await _fill(task, beside, draft)
            draft.rename(folder)
    return folder


async def _fill(task: Task, beside: Path, repo: Path) -> None:
    origin, base, local = task.repo, task.base, beside / Path(task.repo).expanduser()
    if local.is_dir():
        origin, base = str(local.resolve()), await resolve(local, base)
    elif re.fullmatch(r"\w[\w.-]*/[\w.-]+", origin):
        origin = f"https://github.com/{origin}"
    repo.mkdir()
    await git(repo, "init", "--quiet", "--template=", "--initial-branch", "base")
    await git(repo, "fetch", "--quiet", "--update-shallow", origin, f"{base}:refs/task")
    await git(repo, "reset", "--quiet", "--hard", "refs/task")
    if commands := task.model_dump(include={"setup", "test"}, exclude_none=True):
        (repo / "rebut.toml").unlink(missing_ok=True)  # it could be a link
        (repo / "rebut.toml").write_text(tomli_w.dumps(commands), encoding="utf-8")
        await git(repo, "add", "--force", "rebut.toml")
        await git(repo, "commit", "--quiet", "--allow-empty", "--message", "Set up the tests", env=AUTHORSHIP)
