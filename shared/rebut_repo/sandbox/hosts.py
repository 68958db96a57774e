"""Which hosts a set-up may reach. It looks up no name and opens no connection."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from pydantic import BaseModel

from rebut_repo.sandbox.addresses import Address, Scope

MOST_HOSTS_NAMED = 10


@dataclass
class HostRules:
    indexes: set[Address] = field(default_factory=set)
    """What the package managers are configured with, and where that leads."""
    granted: Sequence[str] = ()
    of_base: Collection[str] | None = None
    """For a change's set-up, the hosts that the base's used. None for the base's own, which may name any."""
    trusted: bool = False
    """None of the repository's code runs, so only a package manager and its index choose the hosts."""

    def may_name(self, address: Address) -> bool:
        """It is asked before the name is looked up, since a look-up alone can carry data out."""
        is_known = self.of_base is None or address.host in self.of_base
        return is_known or address in self.indexes or bool(self._grants_of(address))

    def may_reach(self, address: Address, scope: Scope) -> bool:
        """Whether a host that may be named may lie so near. A pattern reaches less far than a host's own name."""
        grants = self._grants_of(address)
        if scope == "public" or address in self.indexes or any("*" not in grant for grant in grants):
            return True
        return scope == "private" and (self.trusted or any(grant.partition(":")[0] != "*" for grant in grants))

    def _grants_of(self, address: Address) -> list[str]:
        names = (str(address), str(address).rpartition(":")[0])
        return [each for each in self.granted if any(fnmatchcase(name, each.replace("[", "[[]")) for name in names)]


class Traffic(BaseModel):
    """What one set-up asked of the network."""

    hosts: set[str] = set()
    """Those that it was let through to."""
    refused: dict[str, str] = {}
    """Why, by host and port."""
    unreachable: set[str] = set()
    """Those that were allowed, and did not answer."""
    went_directly: bool = False
    """Whether its output shows a try at a connection of its own."""
    of_base: set[str] | None = None
    """As in the rules that it ran under."""

    def holds_for(self, of_base: set[str] | None) -> bool:
        """Whether the set-up would have been told the same under these hosts of a base."""
        if self.of_base == of_base:
            return True
        was_held_back = self.of_base is not None and bool(self.refused)
        return not was_held_back and (of_base is None or self.hosts <= of_base)

    def add(self, other: "Traffic") -> None:
        self.hosts |= other.hosts
        self.refused |= other.refused
        self.unreachable |= other.unreachable
        self.went_directly |= other.went_directly

    def refusals(self) -> str:
        named = [f"{address} ({why})" for address, why in sorted(self.refused.items())]
        more = f" and {len(named) - MOST_HOSTS_NAMED} more" if len(named) > MOST_HOSTS_NAMED else ""
        remedy = "The operator can allow a host under `grants.hosts`."
        return f"Set-up was refused {', '.join(named[:MOST_HOSTS_NAMED])}{more}. {remedy}" if named else ""

    def obstacles(self) -> str:
        """What else the network may have done to a set-up that failed."""
        silent = f"This machine cannot reach {', '.join(sorted(self.unreachable)[:MOST_HOSTS_NAMED])}."
        direct = "A program ignored HTTPS_PROXY, which is set-up's only way out without `grants.network`."
        return " ".join([silent] * bool(self.unreachable) + [direct] * self.went_directly)
