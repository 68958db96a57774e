"""What each role spent. What is not known is never counted as nothing."""

from dataclasses import dataclass

from rebut_schemas.budget import Charge, Usage
from rebut_shared.wording import cost


def is_recorded(model: str) -> bool:
    return model.startswith("replay:")


@dataclass
class Spend:
    charges: list[Charge]

    @property
    def usage(self) -> Usage:
        return sum((charge.usage for charge in self.charges), Usage())

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(charge.model for charge in self.charges if charge.model))

    @property
    def lost(self) -> int:
        """Attempts that died with their process, whose real cost nobody saw."""
        return sum(charge.forfeit is not None for charge in self.charges)

    @property
    def cost(self) -> str:
        if self.models and all(map(is_recorded, self.models)):
            return "not billed"
        return cost(self.usage)

    def by_role(self) -> list["Spend"]:
        seats = dict.fromkeys((charge.role, charge.phase) for charge in self.charges)
        return [Spend([charge for charge in self.charges if (charge.role, charge.phase) == seat]) for seat in seats]
