"""What a repository tells its specialists. All of it is read from the base commit, where no change can reach it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from cachetools import LRUCache

from rebut_repo.project import Config, Project
from rebut_repo.sandbox import SandboxSettings
from rebut_repo.workspaces import Workspaces
from rebut_schemas.run import Seat
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import RebutError
from rebut_specialist import frontmatter
from rebut_specialist.roles import Role, built_in_roles
from rebut_specialist.skills import Skill, built_in_skills

ROLES, SKILLS, AGENTS = ".rebut/roles", ".rebut/skills", "AGENTS.md"
MAX_FILES = 50
INDEX_CHARS = 1000
CACHED_GUIDES = 16


@dataclass(frozen=True)
class RepoGuide:
    project: Project
    index: str
    conventions: str
    """The AGENTS.md at the top."""
    nested_conventions: list[str]
    """The folders that have one of their own."""
    team_roles: dict[str, Role]
    team_skills: dict[str, Skill]

    @classmethod
    async def read(
        cls, workspaces: Workspaces, workspace: Workspace, settings: SandboxSettings, config: Config | None = None
    ) -> Self:
        files = await workspaces.files(workspace, workspace.base)
        ours = [PurePosixPath(path) for path in files if path.startswith((ROLES, SKILLS))]
        roles = [str(path) for path in ours if str(path.parent) == ROLES and path.suffix == ".md"]
        roles = [path for path in roles if path != f"{ROLES}/README.md"]
        skills = [str(path) for path in ours if str(path.parent.parent) == SKILLS and path.name == "SKILL.md"]
        if max(len(roles), len(skills)) > MAX_FILES:
            raise RebutError(f".rebut holds more than {MAX_FILES} roles or skills.", "Remove some.")
        contents = await workspaces.read_many(workspace, [*roles, *skills, AGENTS], workspace.base)
        conventions = contents.get(AGENTS, b"")
        if AGENTS in files and not files[AGENTS].is_file:  # often a link to another tool's file
            target = PurePosixPath(conventions.decode(errors="replace"))
            conventions = await workspaces.read(workspace, str(target), workspace.base) or b""
        team_skills = {skill.name: skill for skill in (_skill(path, contents[path]) for path in skills)}
        known = built_in_skills() | team_skills
        return cls(
            project=await Project.load(workspaces, workspace, settings, config),
            index=index(files),
            conventions=conventions.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"),
            nested_conventions=[path.removesuffix(AGENTS) for path in files if path.endswith(f"/{AGENTS}")],
            team_roles={role.name: role for role in (_role(path, contents[path], known) for path in roles)},
            team_skills=team_skills,
        )

    @property
    def skills(self) -> dict[str, Skill]:
        return built_in_skills() | self.team_skills

    def role(self, name: str) -> Role:
        if role := built_in_roles().get(name) or self.team_roles.get(name):
            return role
        raise RebutError(f"There is no role named {name}.", f"Add {ROLES}/{name}.md to the base branch.")

    def skills_of(self, role: Role) -> list[Skill]:
        """A role's own skills and all the team's, whose descriptions say whom they concern."""
        return [skill for name, skill in self.skills.items() if name in role.skills or name in self.team_skills]

    def seats(self) -> list[Seat]:
        roles = built_in_roles() | self.team_roles
        return [seat for name, role in roles.items() for seat in role.seats(team=name in self.team_roles)]


class RepoGuides:
    """Caches the guides of the base commits that were worked on last."""

    def __init__(self, workspaces: Workspaces, settings: SandboxSettings) -> None:
        self.workspaces, self.settings = workspaces, settings
        self._recent = LRUCache[tuple[str, str], RepoGuide](CACHED_GUIDES)

    async def of(self, workspace: Workspace) -> RepoGuide:
        if (key := (workspace.base, workspace.recipe)) not in self._recent:
            self._recent[key] = await RepoGuide.read(self.workspaces, workspace, self.settings)
        return self._recent[key]


def _role(path: str, content: bytes, skills: dict[str, Skill]) -> Role:
    name = PurePosixPath(path).stem
    role = frontmatter.parse(Role, path, content, name=name)
    if role.name != name:
        raise RebutError(f"{path} calls its role {role.name}.", "Give the role and its file the same name.")
    if name in built_in_roles():
        raise RebutError(f"{path} has the name of a built-in role.", "Rename it, or guide that role with a skill.")
    if role.side != "challenger" or role.writes != "nothing":
        raise RebutError(f"{path} is not a Challenger, which is all that a team can add.", "Drop `side` and `writes`.")
    if unknown := [skill for skill in role.skills if skill not in skills]:
        raise RebutError(f"{path} names the unknown skill {unknown[0]}.", f"Add {SKILLS}/{unknown[0]}/SKILL.md.")
    return role


def _skill(path: str, content: bytes) -> Skill:
    skill = frontmatter.parse(Skill, path, content)
    if skill.name != PurePosixPath(path).parent.name:
        raise RebutError(f"{path} calls its skill {skill.name}.", "Give the skill and its folder the same name.")
    return skill


def outline(paths: Iterable[str], depth: int) -> list[str]:
    """The files down to `depth`, and below that only each folder's size."""
    parts = (path.split("/") for path in paths)
    counts = Counter("/".join(names[:depth]) + ("/" if names[depth:] else "") for names in parts)
    return [f"{name} ({count} files)" if name.endswith("/") else name for name, count in counts.items()]


def index(paths: Iterable[str]) -> str:
    """Outlines the repository as deeply as fits a fixed size, so that prompts do not grow with the repository."""
    for depth in (4, 3, 2, 1):
        lines = outline(paths, depth)
        if len(text := "\n".join(lines)) <= INDEX_CHARS:
            return text
    lines.sort(key=lambda line: (line.startswith("."), "/" not in line))
    return "\n".join(lines)[:INDEX_CHARS].rpartition("\n")[0] + "\n(and more)"
