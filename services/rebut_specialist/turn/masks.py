"""What a role sees in place of secrets, and how its edits get them back, so that no mask ends up in a file."""

from collections.abc import AsyncIterator
from itertools import count

from rebut_repo.git import GitError, git
from rebut_repo.workspaces import Workspaces
from rebut_schemas.replies import Reply
from rebut_schemas.work import TakeTurn
from rebut_schemas.workspace import Workspace
from rebut_shared.masking import ANY_MASK, OWN, Masker, executed_texts

MAKE_ONE_UP = "Make up a value, or have the code read it from where it is kept."


class Masks:
    """One turn's masks. Each secret has its own number, so that a mask can be undone."""

    def __init__(self, request: TakeTurn, workspaces: Workspaces) -> None:
        self._request, self._workspaces, self._masker = request, workspaces, Masker()
        self._secrets: dict[str, str] = {}

    def hide(self, text: str) -> str:
        for mark in ANY_MASK.findall(text):  # text that only looks like a mask stands for itself
            self._secrets.setdefault(mark, mark)
        return self._masker.mask(text, self._mark)

    def reveal(self, text: str) -> str:
        return ANY_MASK.sub(lambda found: self._secrets.get(found[0], found[0]), text)

    async def unwritable(self, text: str, file: str, current: Workspace) -> str | None:
        """The first mask that cannot be undone in a file that holds `file`. Only what the code holds may move in it.

        So a secret from a variable, a log or an old commit never reaches a file.
        """
        asked_for = "\n".join(executed_texts(self._request.brief))
        for mark in dict.fromkeys(ANY_MASK.findall(text)):
            meant = self.reveal(mark)
            if meant not in file + asked_for and not await self._holds(meant, self._request.workspace.commit, current):
                return str(mark)
        return None

    async def faults(self, reply: Reply, result: Workspace | None) -> AsyncIterator[str]:
        """A mask must not be run or committed as if it were the value, nor the repository's secrets be copied out."""
        given = self._request.workspace
        for text in executed_texts(reply):
            for mark in dict.fromkeys(ANY_MASK.findall(text)):
                if not await self._holds(mark, given.commit):
                    yield f"{mark} is only a mask, which the verifier can neither run nor find. {MAKE_ONE_UP}"
            for start, end, kind in self._masker.find(text):
                if kind == OWN or await self._holds(text[start:end], given.base):
                    yield f"Your reply is stored and shown, and copies what looks like {kind}. {MAKE_ONE_UP}"
        if result:
            paths = [change.path for change in await self._workspaces.changes(result, since=given.commit)]
            for path, content in (await self._workspaces.read_many(result, paths)).items():
                for mark in dict.fromkeys(ANY_MASK.findall(content.decode(errors="replace"))):
                    if not await self._holds(mark, given.commit):
                        yield f"{path} holds {mark}, which is only a mask. Put back what stood there. Or: {MAKE_ONE_UP}"

    def _mark(self, secret: str) -> str:
        marks = (f"(secret {number} removed)" for number in count(1))
        mark = next(mark for mark in marks if self._secrets.get(mark, secret) == secret)
        self._secrets[mark] = secret
        return mark

    async def _holds(self, text: str, commit: str, current: Workspace | None = None) -> bool:
        """Whether a file of the commit, or of the role's work so far, holds the text."""
        repo = await self._workspaces.open(current or self._request.workspace)
        commits = [commit, *([current.commit] if current else [])]
        try:  # an argument would be open to every user of this machine
            await git(repo, "grep", "-qFf", "-", *commits, stdin=text.encode(errors="replace"))
        except GitError as error:
            if error.exit_code != 1:
                raise
            return False
        return True
