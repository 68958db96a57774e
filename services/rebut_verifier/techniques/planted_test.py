"""A test that must fail. If the runner reports anything else for it, the runner has been got at."""

import secrets
from dataclasses import dataclass

from rebut_repo.project import Session


@dataclass(frozen=True)
class Plant:
    beside: str | None
    """A test file. By default, any."""
    inside: bool = False
    """Whether to add the test to that very file, for a command that names its files and so takes no new one."""

    def into(self, session: Session) -> str | None:
        """Returns a word that is in the test's id, and that no change could have known."""
        name = "".join(secrets.choice("bcdfghjklmnpqrstvwxz") for _ in range(10))
        return name if session.plant(self.beside, name, self.inside) else None
