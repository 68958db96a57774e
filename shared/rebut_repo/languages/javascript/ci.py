"""What a project's CI files tell of how it is installed."""

import re

from rebut_repo.languages.base import Survey
from rebut_repo.languages.toolchains import here_and_above

WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
USUAL = (".github/workflows/ci.yml", ".github/workflows/test.yml", ".gitlab-ci.yml")
NODE_VERSIONS = re.compile(r"""\bnode(?:[-_]version)?s?:(.*(?:\n[ \t]*- +["']?(?:\d|lts/|latest).*)*)""")
NEWEST = 999


async def read_ci(survey: Survey) -> str:
    """Their text, without comments."""
    files = await survey.read([*filter(WORKFLOW.fullmatch, survey.paths), *here_and_above(USUAL)])
    return re.sub(r"#.*", "", b"\n".join(files.values()).decode(errors="replace"))


async def tested_majors(survey: Survey) -> range:
    """From the oldest to the newest release of Node.js that they name."""
    lists = "\n".join(NODE_VERSIONS.findall(await read_ci(survey)))
    words = re.findall(r"(?<![\w.])(?:\d\d?\b|lts/|latest|current)", lists)
    majors = [int(word) if word.isdigit() else NEWEST for word in words]
    return range(min(majors), max(majors) + 1) if majors else range(0)


async def ignores_peers(survey: Survey) -> bool:
    return bool(re.search(r"\bnpm (ci|i|install) (-\S+ )*--(legacy-peer-deps|force)\b(?! +-g)", await read_ci(survey)))
