"""What only a person may let through: changes to protected paths, and changes that destroy."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Literal

from rebut_repo.workspaces import Entry, FileChange, Workspaces
from rebut_schemas.run import Hazard
from rebut_schemas.workspace import Workspace
from rebut_shared.path_patterns import PathPatterns

PROTECTED = {
    "CI runs or obeys it": (
        *("/.github", "/.gitlab", "*.gitlab-ci.yml", "/.gitea", "/.forgejo", "/.circleci", "/.buildkite", "/.ci"),
        *("/.woodpecker*", "/.drone.*", "/.travis.yml", "/.teamcity", "/.tekton", "jenkinsfile*", "azure-pipelines*"),
        *("/bitbucket-pipelines.yml", "/cloudbuild.*", "/buildspec.*", "/appveyor.yml", "/.appveyor.yml"),
    ),
    "it says who may approve or merge": ("codeowners", "owners", "owners_aliases", "/.mergify.yml", "/.asf.yaml"),
    "git runs or obeys it": ("/.husky", "/.githooks", "/.pre-commit-config.yaml", "/lefthook.yml", "/.gitmodules"),
    "it steers Rebut's later runs": ("/.rebut", "rebut.toml"),
}

MANY_FILES, MANY_LINES, FEWEST_FILES = 20, 2000, 5

MIGRATION = re.compile(r"migrat|alembic|changelog.*\.(xml|ya?ml)$|\.sql$", re.IGNORECASE)
UNDO_FILE = re.compile(r"(^|[/._-])(down|rollback)\.sql$|(^|/)tests?/", re.IGNORECASE)
UNDO_PART = re.compile(
    r"^([ \t]*)(?:def (?:self\.)?down(?:grade)?\b|.*\bexports\.down\b|(?:\w+ )*down\s*[(:]).*(?:\n(?:\1[ \t].*)?$)*"
    r"|^-- *(?:\+goose |\+migrate |migrate:)down(?s:.*?)(?=^-- *(?:\+goose |\+migrate |migrate:)up|\Z)",
    re.IGNORECASE | re.MULTILINE,
)
DROPS_DATA = re.compile(
    r"\bdrop[\s_]*(?:table|column|database|schema|collection)|\btruncate\s|\bdelete\s+from\b|\bremove_?columns?\b"
    r"|\b(?:RemoveField|DeleteModel)\b|\balter\s+table\s+\S+\s+drop\s+(?!constraint|index|key|foreign|primary)",
    re.IGNORECASE,
)


async def find_hazards(
    workspaces: Workspaces, workspace: Workspace, since: str, listed: Mapping[str, list[str]]
) -> list[Hazard]:
    """Lists what needs approval, each with an id bound to the content. `listed` maps reasons to more globs."""
    changes = await workspaces.changes(workspace, since)
    old, new = await workspaces.files(workspace, since), await workspaces.files(workspace)
    hazards = [*_protected(changes, new, listed), *_mass_deletion(changes, old, new)]
    migrations = [c.path for c in changes if MIGRATION.search(c.path) and not UNDO_FILE.search(c.path)]
    before = await workspaces.read_many(workspace, migrations, since)
    for path, content in (await workspaces.read_many(workspace, migrations)).items():
        if added := _drops(content) - _drops(before.get(path, b"")):
            hazards.append(_hazard("destructive", path, f"This migration drops data: `{min(added)}`", new[path]))
    return hazards


def _protected(changes: list[FileChange], new: dict[str, Entry], listed: Mapping[str, list[str]]) -> Iterator[Hazard]:
    # Each list stands alone, so that a `!` in the repository's cannot lift the operator's.
    specs = {why: PathPatterns(globs, wary=True) for why, globs in {**PROTECTED, **listed}.items()}
    for change in changes:
        if why := next((why for why, spec in specs.items() if spec.match(change.path)), None):
            detail = f"This file is {change.status}. It is protected, because {why}."
            yield _hazard("protected-path", change.path, detail, new.get(change.path))


def _mass_deletion(changes: list[FileChange], old: dict[str, Entry], new: dict[str, Entry]) -> Iterator[Hazard]:
    moved = {new[change.path].id for change in changes if change.status == "added"}
    deleted = [change.path for change in changes if change.status == "deleted" and old[change.path].id not in moved]
    lines = sum(change.removed - change.added for change in changes)
    if len(deleted) >= min(MANY_FILES, max(FEWEST_FILES, len(old) / 2)) or lines >= MANY_LINES:
        largest = max(changes, key=lambda change: change.removed)
        detail = f"The change deletes {len(deleted)} files and takes away {max(lines, 0):,} lines, the most here."
        shrunk = [(change.path, new.get(change.path)) for change in changes if change.removed > change.added]
        yield _hazard("destructive", largest.path, detail, (deleted, shrunk))


def _drops(content: bytes) -> set[str]:
    """The statements that drop data, apart from those that only undo the migration."""
    text = UNDO_PART.sub("", content.decode(errors="replace").replace("\r\n", "\n"))
    starts = [(text.rfind("\n", 0, found.start()) + 1, found.end()) for found in DROPS_DATA.finditer(text)]
    return {" ".join((text[start:end] + text[end : end + 200].split("\n")[0]).split())[-200:] for start, end in starts}


def _hazard(kind: Literal["protected-path", "destructive"], path: str, detail: str, content: object) -> Hazard:
    digest = hashlib.sha256(repr((kind, path, content)).encode()).hexdigest()
    return Hazard(id=digest[:24], kind=kind, path=path, detail=detail)
