"""What an engine is given, and what it must be able to do."""

from dataclasses import dataclass
from typing import Protocol

from rebut_schemas.work import TakeTurn
from rebut_specialist.conversation import Conversation, ModelMessage
from rebut_specialist.models.prices import PriceList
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
    effort: str | None = None
    """How hard this role's model is to think, where the operator has said so for the role."""
    last_resort: bool = True
    """Whether no other model of the chain is left, so that an outage is worth waiting out."""


class Engine(Protocol):
    """Built from a SPEC and the settings: quickly, with no heavy import, raising RebutError for what is missing."""

    def warm(self) -> None:
        """Does the slow part of starting. It blocks, and may be called from any thread, more than once."""

    async def answer(self, assignment: Assignment) -> ModelMessage:
        """Works until it has a reply, which the caller checks along with the checkout.

        It asks the meter before it spends, and tells it afterwards. Outage and SafetyRefusal hand over to a fallback.
        """

    async def probe(self) -> str:
        """Shows, for as little as possible, that it could play a role, and returns any remark. Raises RebutError."""


def pricing_note(spec: str, prices: PriceList) -> str:
    if prices.most(1, 1) is not None:
        return ""
    return f'{prices.model} has no known price, so no limit on dollars binds it. Give one under [prices."{spec}"].'
