"""The sandboxes that there are, and what the operator says about them."""

from typing import Literal

from pydantic import PositiveInt

from rebut_repo.sandbox.base import DISK_MB, Grants, Sandbox
from rebut_repo.sandbox.bubblewrap import Bubblewrap
from rebut_repo.sandbox.unconfined import Unconfined
from rebut_shared.settings import Settings

SANDBOXES: dict[str, type[Sandbox]] = {sandbox.name: sandbox for sandbox in (Bubblewrap, Unconfined)}


class SandboxSettings(Settings):
    sandbox: Literal[tuple(SANDBOXES)] = Bubblewrap.name  # type: ignore[valid-type]
    """With none, a repository's code runs with all your rights."""
    sandbox_memory_mb: PositiveInt = 4096
    """For all the processes of one command together."""
    sandbox_disk_mb: PositiveInt = DISK_MB
    """What a command's checkout, home and temporary folder may hold together. Never more than half of their disk."""
    grants: Grants = Grants()

    def make_sandbox(self, grants: Grants | None = None) -> Sandbox:
        return SANDBOXES[self.sandbox](self.cache, self.sandbox_memory_mb, grants or self.grants, self.sandbox_disk_mb)
