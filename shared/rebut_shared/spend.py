"""Sums up a run's charges for the terminal, the page and the pull request."""

from dataclasses import dataclass
from operator import attrgetter

from rebut_schemas.budget import Charge, Usage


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
    def recordings(self) -> list[str]:
        """Those of the models that only played replies back."""
        return [model for model in self.models if model.startswith("replay:")]

    @property
    def is_recorded(self) -> bool:
        return bool(self.models) and self.recordings == self.models

    @property
    def lost(self) -> list[Charge]:
        """Attempts that died with their process, during a call whose cost nobody saw."""
        return [charge for charge in self.charges if charge.forfeit]

    def by(self, *fields: str) -> list["Spend"]:
        """Splits the charges by these fields, in the order in which each group began."""
        key = attrgetter(*fields)
        groups = dict.fromkeys(map(key, self.charges))
        return [Spend([charge for charge in self.charges if key(charge) == group]) for group in groups]
