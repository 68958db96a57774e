"""The project in a folder: its HEAD, under the rebut.toml that lies there, committed or not."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rebut_repo.git import git_text, resolve
from rebut_repo.project import Config, Project
from rebut_repo.project.config import CONFIG_FILE, read_recipe
from rebut_repo.project.readiness import start_services, toolchain_versions
from rebut_repo.workspaces import Workspaces
from rebut_schemas.workspace import Workspace
from rebut_verifier.settings import VerifierSettings
from rebut_verifier.standalone import local_workspaces


@dataclass
class LocalProject:
    settings: VerifierSettings
    workspaces: Workspaces
    head: Workspace
    file: Path
    config: Config

    @classmethod
    async def open(cls, folder: Path, settings: VerifierSettings) -> Self:
        commit = await resolve(folder, "HEAD")
        top, workspaces = Path(await git_text(folder, "rev-parse", "--show-toplevel")), local_workspaces(settings)
        file = top / CONFIG_FILE
        config = read_recipe(file) if os.path.lexists(file) else Config()
        return cls(settings, workspaces, await workspaces.snapshot(top, commit), file, config)

    async def load(self, config: Config | None = None) -> Project:
        return await Project.load(self.workspaces, self.head, self.settings, config or self.config)

    async def check(self) -> str:
        """Tells what Rebut would run, without running it. Raises if something is missing."""
        project = await self.load()
        project.require_tests()
        await project.sandbox.check()
        await start_services(project, self.head)
        facts = {
            "toolchains": await toolchain_versions(project, self.head),
            "checks": list(project.checks),
            "services": project.services,
        }
        lines = [f"{suite.name}: {suite.test} ({suite.detected})" for suite in project.suites]
        return "\n".join(lines + [f"{name}: {', '.join(found)}" for name, found in facts.items() if found])
