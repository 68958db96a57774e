"""The members of a uv workspace need each other, and share one lock file and one .venv."""

from collections.abc import Mapping

from rebut_repo.languages.base import Survey
from rebut_repo.languages.python.project import PythonProject
from rebut_repo.languages.python.setup_command import setup_command


async def workspace_setup(survey: Survey, member: str) -> str | None:
    if b"workspace" not in (await survey.read(["pyproject.toml"])).get("pyproject.toml", b""):
        return None
    project = await PythonProject.find(survey)
    return setup_command(project, "pytest") if project and member in project.members else None


async def workspace_checks(survey: Survey) -> Mapping[str, str]:
    project = await PythonProject.find(survey)
    return project.checks if project else {}
