"""Finds out, without setting the project up, whether this machine has the programs that it needs."""

from rebut_repo.languages.registry import language_of_runner
from rebut_repo.project.project import Project
from rebut_repo.project.services import Services
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_shared.wording import clip


async def toolchain_versions(project: Project, workspace: Workspace) -> list[str]:
    """The version of each suite's interpreter or compiler, as the sandbox shows it. Raises if one is missing."""
    versions = []
    async with project.workspaces.checkout(workspace) as checkout:
        for suite in project.suites:
            if not (command := language_of_runner(suite.runner).version_command):
                continue
            own = filter(None, [suite.toolchain])
            done = await project.sandbox.run(command, checkout, timeout=60, directory=suite.directory, toolchains=own)
            if not done.ok or b"not found" in done.output:
                raise RebutError(
                    f"The suite {suite.name} lacks its toolchain. `{command}` printed:\n{done.tail().strip()}\n",
                    "Install it where Rebut runs, and put it on the PATH.",
                )
            versions.append(clip(done.output.decode(errors="replace").strip().partition("\n")[0], 100))
    return list(dict.fromkeys(versions))


async def start_services(project: Project, workspace: Workspace) -> None:
    """Starts the services that are known by name, and stops them. The others may be made by set-up."""
    known = {name: service for name, service in project.config.services.items() if not service.command}
    if known:
        services = Services(project.sandbox, project.config.model_copy(update={"services": known}))
        async with project.workspaces.checkout(workspace) as checkout:
            await services.run("true", checkout, env={}, mounts=[], programs=[], timeout=project.test_timeout)
