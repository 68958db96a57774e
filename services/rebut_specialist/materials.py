"""What Rebut's tools would fetch, as files, for a program that has tools of its own."""

from pathlib import Path
from urllib.parse import quote

from rebut_repo.workspaces.trees import check_path
from rebut_specialist.assignment import Assignment
from rebut_specialist.handbook import SKILLS
from rebut_specialist.prompts import render


async def lay_out(folder: Path, assignment: Assignment, setup_failure: str) -> None:
    desk, documents = assignment.desk, assignment.toolbox.documents
    workspaces, workspace = desk.workspaces, desk.workspace
    files = {"change.diff": await workspaces.diff(workspace)}
    files |= {"setup.log": setup_failure.encode(errors="replace")} if setup_failure else {}
    for name in documents.ids:
        files[f"documents/{quote(name, safe=':')}.txt"] = await documents.read(name) or b""
    for skill in desk.handbook.skills.values():
        files[f"skills/{skill.name}/SKILL.md"] = skill.body.encode()
    of_team = tuple(f"{SKILLS}/{name}/" for name in desk.handbook.team_skills)
    paths = [path for path, entry in desk.project.files.items() if path.startswith(of_team) and entry.is_file]
    for path, content in (await workspaces.read_many(workspace, paths, workspace.base)).items():
        files[f"skills{path.removeprefix(SKILLS)}"] = content
    for path, content in files.items():
        check_path(path)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def describe(folder: str, assignment: Assignment, network: bool, setup_failed: bool) -> str:
    desk = assignment.desk
    return render(
        "program",
        folder=folder,
        base=desk.workspace.base,
        writes=desk.role.writes,
        documents=assignment.toolbox.documents.ids,
        steps=assignment.meter.steps_left,
        network=network,
        setup_failed=setup_failed,
    )
