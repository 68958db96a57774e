"""A role says what to care about. Each is one Markdown file, in `roles/` or in a repository's `.rebut/roles`."""

from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field

from rebut_schemas.base import Complexity, Name, Phase, Side
from rebut_schemas.run import Seat
from rebut_shared.settings import Section
from rebut_specialist import frontmatter

BUILT_IN = Path(__file__).with_name("roles")


class Role(Section):
    name: Name
    description: str = ""
    side: Side = "challenger"
    phase: Phase | list[Phase] = Field(min_length=1)
    joins: Complexity = "simple"
    """For a Challenger, the lowest route on which it takes part."""
    reviews_tests: bool = False
    focus: Literal["code", "tests"] | None = None
    writes: Literal["nothing", "tests", "source", "anything"] = "nothing"
    skills: list[str] = []
    body: str = Field(min_length=1)

    @property
    def phases(self) -> list[Phase]:
        return self.phase if isinstance(self.phase, list) else [self.phase]

    def seats(self, team: bool) -> list[Seat]:
        return [
            Seat(
                role=self.name,
                phase=phase,
                joins=self.joins,
                reviews_tests=self.reviews_tests and phase == "build",
                focus=self.focus,
                team=team,
            )
            for phase in self.phases
            if self.side == "challenger"
        ]


def role_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.md"))


@cache
def built_in_roles() -> dict[str, Role]:
    files = {name: BUILT_IN / f"{name}.md" for name in role_names()}
    return {name: frontmatter.parse(Role, str(path), path.read_bytes(), name=name) for name, path in files.items()}
