"""Small git repositories for tests."""

import os
import subprocess
from pathlib import Path

from rebut_repo.project import Project
from rebut_repo.sandbox import SandboxSettings
from rebut_repo.workspaces import Workspaces
from rebut_shared.blobs import Blobs, FolderBucket

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
}


def run_git(repo, *args):
    done = subprocess.run(["git", *args], cwd=repo, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write_files(folder, files):
    """Text or bytes by path. None deletes a file, and one that starts with #! can be run."""
    for name, content in files.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
            continue
        data = content.encode() if isinstance(content, str) else content
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(0o755)


def commit_files(repo, files, message="Change"):
    """Commits on the current branch, and returns the commit's id."""
    write_files(repo, files)
    run_git(repo, "add", "--all", "--force")
    run_git(repo, "commit", "--quiet", "--allow-empty", "--message", message)
    return run_git(repo, "rev-parse", "HEAD")


def make_repo(folder, files, change=None, branch="main"):
    """A repository with `files` on `branch`, which is checked out, and any `change` on a branch named `head`."""
    folder.mkdir(parents=True, exist_ok=True)
    run_git(folder, "init", "--quiet", "--template=", "--initial-branch", branch)
    commit_files(folder, files, "Base")
    if change is not None:
        run_git(folder, "switch", "--quiet", "--create", "head")
        commit_files(folder, change)
        run_git(folder, "switch", "--quiet", branch)
    return folder


def make_workspaces(folder):
    return Workspaces(folder / "cache", Blobs(FolderBucket(folder / "blobs")))


async def load_project(folder, files, change=None, **settings):
    """A project made of `files`, and the workspace of any `change`. Projects in one parent folder share a cache."""
    workspaces = make_workspaces(folder.parent)
    workspace = await workspaces.snapshot(make_repo(folder, files, change), "main", None if change is None else "head")
    return await Project.load(workspaces, workspace, SandboxSettings(**settings)), workspace
