"""Which suites a change can affect."""

import posixpath
import re
from collections.abc import Collection

from rebut_repo.git import GitError, git_names
from rebut_repo.project.file_kinds import is_manifest
from rebut_repo.project.project import Project
from rebut_repo.project.suite import Suite
from rebut_schemas.workspace import Workspace

PACKAGE_NAME = re.compile(rb"""(?:\bname["']?\s*[=:]\s*["']?|^module\s+|<artifactId>)([\w@./-]+)""", re.MULTILINE)


async def affected(project: Project, workspace: Workspace, changed: Collection[str]) -> list[Suite]:
    """The suites that hold a changed file, and those that name the folder or the package of one that is affected.

    A change outside every suite's folder, or in one at the top of the repository, may affect them all.
    """
    nested = [suite for suite in project.suites if suite.depth]
    if any(project.kind(path) != "docs" and not any(suite.holds(path) for suite in nested) for path in changed):
        return project.suites
    reached = [suite for suite in project.suites if any(map(suite.holds, changed))]
    seen = 0
    while seen < len(reached) < len(project.suites):
        folders, seen = {suite.directory for suite in reached[seen:] if suite.depth}, len(reached)
        naming = await files_naming(project, workspace, folders) if folders else []
        if any(project.kind(path) == "settings" and not any(each.holds(path) for each in nested) for path in naming):
            return project.suites  # shared settings can give a package another name
        reached += [suite for suite in project.suites if suite not in reached and any(map(suite.holds, naming))]
    return [suite for suite in project.suites if suite in reached] or project.suites


async def files_naming(project: Project, workspace: Workspace, folders: set[str]) -> list[str]:
    manifests = [path for path in project.files if posixpath.dirname(path) in folders and is_manifest(path)]
    contents = await project.workspaces.read_many(workspace, manifests, workspace.base)
    names = {found[1].decode() for content in contents.values() if (found := PACKAGE_NAME.search(content))}
    names |= set(map(posixpath.basename, folders))
    patterns = [f"-e{spelling}" for name in names for spelling in (name, name.replace("-", "_"))]
    try:
        paths = await git_names(
            await project.workspaces.open(workspace), "grep", "-lzIiwF", *patterns, workspace.commit
        )
    except GitError as error:
        if error.exit_code != 1:
            raise
        return []
    return [path.removeprefix(f"{workspace.commit}:") for path in paths]
