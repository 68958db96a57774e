"""What an engine is given, and what it must be able to do."""

from dataclasses import dataclass
from typing import Protocol

from rebut_schemas.work import TakeTurn
from rebut_specialist.conversation import Conversation
from rebut_specialist.tools.toolbox import Toolbox
from rebut_specialist.turn.meter import Meter
from rebut_specialist.turn.working_copy import WorkingCopy


@dataclass
class Assignment:
    """One role's part in a turn. It outlives a repair, and a change of engine after an outage."""

    request: TakeTurn
    conversation: Conversation
    working_copy: WorkingCopy
    toolbox: Toolbox
    meter: Meter


class Unusable(Exception):
    """An answer that the model may try again. The message is written for the model."""


class Engine(Protocol):
    """Built from a SPEC and the settings: quickly, with no heavy import, raising RebutError for what is missing."""

    def warm(self) -> None:
        """Does the slow part of starting. It blocks, and may be called from any thread, more than once."""

    async def answer(self, assignment: Assignment) -> str:
        """Works until it has the text of a reply, which the caller checks along with the checkout.

        It asks the meter before it spends, and tells it afterwards. It raises Outage to hand over to a fallback.
        """

    async def probe(self) -> None:
        """Shows, for as little as possible, that it could play a role. Raises RebutError if not."""
