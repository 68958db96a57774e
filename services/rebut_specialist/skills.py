"""A skill says how to work. Each is a folder with a SKILL.md, in `skills/` or in a repository's `.rebut/skills`."""

from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field

from rebut_specialist import frontmatter


class Skill(BaseModel):
    """The format's optional keys, and those that other tools add, are ignored."""

    name: str = Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64)
    description: str = Field(min_length=1, max_length=1024)
    body: str


@cache
def built_in_skills() -> dict[str, Skill]:
    files = sorted(Path(__file__).with_name("skills").glob("*/SKILL.md"))
    return {path.parent.name: frontmatter.parse(Skill, str(path), path.read_bytes()) for path in files}
