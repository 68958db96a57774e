"""What Rebut's tools would fetch, as files, for a program that has tools of its own."""

from pathlib import Path
from urllib.parse import quote

from rebut_repo.workspaces.trees import check_path
from rebut_specialist.engines.base import Assignment
from rebut_specialist.prompts import render
from rebut_specialist.repo_guide import SKILLS


async def lay_out(folder: Path, assignment: Assignment, setup_failure: str) -> None:
    working_copy, documents = assignment.working_copy, assignment.toolbox.documents
    workspaces, workspace = working_copy.workspaces, working_copy.workspace
    files = {"change.diff": await workspaces.diff(workspace)}
    files |= {"setup.log": setup_failure.encode(errors="replace")} if setup_failure else {}
    for name in documents.ids:
        files[f"documents/{quote(name, safe=':')}.txt"] = await documents.read(name) or b""
    for skill in working_copy.guide.skills.values():
        files[f"skills/{skill.name}/SKILL.md"] = skill.body.encode()
    of_team = tuple(f"{SKILLS}/{name}/" for name in working_copy.guide.team_skills)
    paths = [path for path, entry in working_copy.project.files.items() if path.startswith(of_team) and entry.is_file]
    for path, content in (await workspaces.read_many(workspace, paths, workspace.base)).items():
        files[f"skills{path.removeprefix(SKILLS)}"] = content
    for path, content in files.items():
        check_path(path)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def describe(folder: str, assignment: Assignment, network: bool, setup_failed: bool) -> str:
    working_copy = assignment.working_copy
    return render(
        "program",
        folder=folder,
        base=working_copy.workspace.base,
        writes=working_copy.role.writes,
        documents=assignment.toolbox.documents.ids,
        steps=assignment.meter.steps_left,
        network=network,
        setup_failed=setup_failed,
    )
