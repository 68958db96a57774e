"""What a role did in one turn, as far as Rebut saw it."""

from rebut_schemas.base import Blob, Document, Model, Phase
from rebut_schemas.replies import Task


class Action(Model):
    """One call of a tool. Its texts are masked, and the middle of a long one is left out."""

    tool: str
    subject: str
    """The path or the command, and then any other arguments."""
    wrote: str = ""
    output: str = ""
    """What a command printed, or an error. What a role only read is not kept again."""


class Activity(Document):
    """The content of a turn's `log`."""

    given: list[str] = []
    """The files of which its prompt held the text, a part or the diff."""
    actions: list[Action] = []
    left_out: int = 0
    """How many later actions were not kept."""
    unseen: str = ""
    """What Rebut could not see of a program with tools of its own."""


class RoleLog(Model):
    """Where one role's activity is kept, and when it happened."""

    role: str
    task: Task
    phase: Phase
    turn: int
    """How many of the run's `turns` came before."""
    failed: bool = False
    log: Blob
