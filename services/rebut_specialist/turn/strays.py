"""Finds the scratch files that a role is about to leave in the change."""

import re
from pathlib import PurePosixPath

from rebut_schemas.activity import Activity
from rebut_schemas.work import Brief
from rebut_schemas.workspace import Workspace
from rebut_shared.wording import listed
from rebut_specialist.turn.working_copy import WorkingCopy

LEFTOVER = re.compile(r".*(\.(orig|rej|bak|old|backup|save|sw[a-p]|te?mp|log|out|pid|prof)|~)|#.*#|core(\.\d+)?")
SCRATCH_WORD = re.compile(
    r"(?:test_|_)?(debug|dbg|scratch|te?mp|try|repro|reproduce|playground|experiment|quick|out(?:put)?(?=\d*$)|foo)"
    r"(?:[\d_-].*)?"
)
COPY = re.compile(r".+[ _.-](old|orig|backup|bak|copy)")
USE = r"\b(?:import|from|require|use|mod|include|source)\b[^#\n]*(?<!\w){}(?!\w)"


async def find(working_copy: WorkingCopy, result: Workspace, brief: Brief, activity: Activity) -> list[str]:
    """The turn's new files that are named like scratch or were only run by hand, and that nothing asks for or uses."""
    workspaces = working_copy.workspaces
    asked = brief.model_dump_json(include={"issue", "spec", "guidance"})
    commands = "\n".join(action.subject for action in activity.actions if action.tool == "run")
    changes = await workspaces.changes(result, since=working_copy.workspace.commit)
    suspects = [
        change.path
        for change in changes
        if change.status == "added"
        and _is_suspect(change.path, working_copy.project.kind(change.path), asked, commands)
    ]
    if not suspects:
        return []
    others = [change.path for change in await workspaces.changes(result) if change.path not in suspects]
    text = b"\n".join((await workspaces.read_many(result, others)).values()).decode(errors="replace")
    return [path for path in suspects if not _is_used(PurePosixPath(path), text)]


def notice(paths: list[str]) -> str:
    return (
        f"These look like scratch files, and would ship: {listed(paths, 10)}. "
        "Delete those that are. Otherwise give the same reply again."
    )


def _is_suspect(path: str, kind: str, asked: str, commands: str) -> bool:
    file = PurePosixPath(path)
    if _names(asked, file.name) or kind in ("manifest", "settings"):
        return False
    stem = file.name.lower().partition(".")[0]
    if word := SCRATCH_WORD.fullmatch(stem):
        return kind != "test" or word[1] not in asked.lower()  # test_debug.py may well test a debug mode
    return bool(LEFTOVER.fullmatch(file.name) or COPY.fullmatch(stem)) or (kind != "test" and _was_run(path, commands))


def _was_run(path: str, commands: str) -> bool:
    """Whether a command ran the file as a script, or sent a program's output to it."""
    uses = r"\b(?:python[\d.]*|node|tsx|ts-node|bash|sh|go run|java) +|^(?!\s*(?:cat|echo|printf)\b).*(?:>|\btee) *"
    return bool(re.search(rf"(?:{uses})(?:\./)?{re.escape(path)}(?!\S)", commands, re.MULTILINE))


def _is_used(file: PurePosixPath, text: str) -> bool:
    is_module = file.name.count(".") == 1 and not LEFTOVER.fullmatch(file.name)
    return _names(text, file.name) or bool(is_module and re.search(USE.format(re.escape(file.stem)), text))


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?!\w)", text))
