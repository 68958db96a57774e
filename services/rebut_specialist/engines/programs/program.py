"""What engines with tools of their own have in common: a program that works in the role's checkout, in the sandbox."""

import asyncio
import mmap
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rebut_repo.folders import is_plain, scratch_folder
from rebut_repo.git import git
from rebut_repo.project import SetupFailed
from rebut_repo.sandbox import Execution, Mount, Sandbox
from rebut_repo.workspaces import AUTHORSHIP, Checkout, Workspaces
from rebut_schemas.budget import Allowance
from rebut_shared.blobs import Blobs, FolderBucket
from rebut_shared.errors import Outage, RebutError
from rebut_specialist.conversation import Conversation, ModelMessage, UserMessage, shape
from rebut_specialist.engines.base import Assignment
from rebut_specialist.engines.programs import materials
from rebut_specialist.models.errors import SafetyRefusal
from rebut_specialist.settings import SpecialistSettings
from rebut_specialist.turn.meter import Meter

INSIDE = Path("/run/rebut")
LONGEST_SECONDS = 3600
"""For a turn that has no limit on its time."""
OUTPUT_BYTES = 8 * 2**20
WORD = "quince"
TAKEN_OVER = "Another model began this turn and was cut off. The checkout holds its changes: look at them first."


@dataclass
class Launch:
    """One start of a program. Each has new folders, so that nothing which ran before can have left it settings."""

    sandbox: Sandbox
    checkout: Checkout
    execute: Callable[..., Awaitable[Execution]]
    folder: Path
    meter: Meter
    read_only: bool
    mounts: list[Mount] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.materials, self.state = self.folder / "materials", self.folder / "state"
        for folder in (self.materials, self.state):
            folder.mkdir()
            self.share(folder, writable=folder == self.state)

    def share(self, path: Path, writable: bool = False) -> str:
        self.mounts.append(Mount(path, INSIDE / path.name, writable))
        return self.inside(path)

    def inside(self, path: Path) -> str:
        """What the program calls a path under `materials`, `state` or the checkout."""
        return str(self.sandbox.inside(self.checkout, path, self.mounts))

    async def run(
        self, words: Sequence[str], stdin: str, env: Mapping[str, str], network: bool | None = None
    ) -> tuple[str, Execution]:
        """The program's standard output, and its execution, whose `output` is its standard error."""
        file = self.state / "output"
        execution = await self.execute(
            ["/bin/sh", "-c", 'exec "$@" >"$0"', self.inside(file), *words],
            timeout=max(self.meter.allowance.seconds or 0, LONGEST_SECONDS),
            read_only=self.read_only,
            stdin=stdin.encode(errors="replace"),
            env=env,
            mounts=self.mounts,
            network=network,
        )
        if not is_plain(file):
            return "", execution
        with file.open("rb") as output:
            output.seek(max(file.stat().st_size - OUTPUT_BYTES, 0))
            return output.read(OUTPUT_BYTES).decode(errors="replace"), execution


class Program(ABC):
    network = False
    manner = ""
    """How this program gives its reply, where that differs from what the prompt says."""
    seen = "which files it changed, but not what it read or ran"
    """What Rebut can tell of its work."""

    def __init__(self, spec: str, settings: SpecialistSettings) -> None:
        self.spec, self.settings = spec, settings
        self.secrets: dict[str, str] = {}
        """By variable. No value may come back in a file, a reply or an error."""

    @abstractmethod
    def warm(self) -> None: ...

    @abstractmethod
    async def work(self, launch: Launch, conversation: Conversation, prompt: str, turn: Assignment | None) -> str:
        """Runs the program once, charges the launch's meter, and returns its reply. A probe is no turn."""

    async def answer(self, assignment: Assignment) -> ModelMessage:
        working_copy, conversation = assignment.working_copy, assignment.conversation
        checkout, sandbox = await working_copy.checkout(), working_copy.project.sandbox
        diary = assignment.toolbox.diary
        diary.activity.unseen = f"{self.spec} has tools of its own. Rebut saw {self.seen}."
        execute: Callable[..., Awaitable[Execution]]
        try:
            session = await working_copy.session()
            await session.run(["true"])  # an earlier start may have broken a manifest
            execute, failure = session.run, ""
        except SetupFailed as failed:
            execute, failure = (
                partial(sandbox.run, checkout=checkout, directory=working_copy.project.directory),
                failed.cause,
            )
        async with scratch_folder(checkout.folder / "launches") as folder:
            launch = Launch(sandbox, checkout, execute, folder, assignment.meter, working_copy.role.writes == "nothing")
            await materials.lay_out(launch.materials, assignment, failure)
            network = self.network or sandbox.grants.network or not sandbox.isolates
            note = materials.describe(launch.inside(launch.materials), assignment, network, bool(failure))
            try:
                reply = await self.work(launch, conversation, conversation.as_text(note + self.manner), assignment)
            except (Outage, SafetyRefusal):
                if await self._inspect(checkout, assignment):
                    conversation.messages.append(UserMessage(TAKEN_OVER))
                raise
            except Exception:
                await self._inspect(checkout, assignment)
                raise
        await self._inspect(checkout, assignment)
        return ModelMessage(self.redact(reply))

    async def _inspect(self, checkout: Checkout, assignment: Assignment) -> bool:
        """Whether files were changed. It comes before any commit of them, as a commit is published at once."""
        changed = await checkout.changed()
        for path in changed:
            for variable, secret in self.secrets.items():
                if secret in path or await asyncio.to_thread(_holds, checkout.path / path, secret.encode()):
                    raise RebutError(
                        self.redact(f"{self.spec} wrote the value of {variable} into {path}. Its work was dropped."),
                        "Find out why before you resume the run: the issue or the repository may have asked for it.",
                    )
        diary = assignment.toolbox.diary
        noted = {action.subject for action in diary.activity.actions if action.tool == "changed"}
        for path in sorted({*changed} - noted - {*assignment.working_copy.lent}):
            diary.note("changed", {"path": path})
        return bool(changed)

    def redact(self, text: str) -> str:
        for variable, secret in self.secrets.items():
            text = text.replace(secret, f"[{variable}]")
        return text

    def ending(self, execution: Execution, words: str = "") -> str:
        """How the program failed. Secrets go before the text is cut, or half of one could stay."""
        how = "ran out of time" if execution.timed_out else f"ended with exit code {execution.exit_code}"
        words = " ".join(self.redact(words or execution.output.decode(errors="replace")).split())[-500:]
        return f"{self.spec} {how}{': ' if words else '.'}{words}"

    async def try_out(self) -> str:
        """Its reply, when asked for the word in a repository that holds nothing else."""
        schema = shape(word={"type": "string"})
        task = 'Read the file word.txt. Then reply with only this JSON: {"word": "<the word in it>"}\n'
        conversation = Conversation([], "You are being checked by `rebut doctor`.", "", task, schema)
        sandbox = self.settings.make_sandbox()
        async with scratch_folder(self.settings.cache / "checkouts") as folder, _sample(folder) as checkout:
            meter = Meter(Allowance(steps=6, tokens=150_000))
            launch = Launch(sandbox, checkout, partial(sandbox.run, checkout=checkout), folder, meter, read_only=True)
            return await self.work(launch, conversation, conversation.as_text(self.manner), None)


@asynccontextmanager
async def _sample(folder: Path) -> AsyncIterator[Checkout]:
    repo = folder / "repo"
    repo.mkdir()
    (repo / "word.txt").write_text(f"{WORD}\n")
    for arguments in (["init", "-q"], ["add", "word.txt"], ["commit", "-qm", "Add a word"]):
        await git(repo, *arguments, env=AUTHORSHIP)
    workspaces = Workspaces(folder / "cache", Blobs(FolderBucket(folder / "blobs")))
    async with workspaces.checkout(await workspaces.snapshot(repo, "HEAD")) as checkout:
        yield checkout


def _holds(file: Path, secret: bytes) -> bool:
    if file.is_symlink():
        return secret in os.fsencode(file.readlink())
    if not is_plain(file) or not file.stat().st_size:
        return False
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(secret) >= 0
