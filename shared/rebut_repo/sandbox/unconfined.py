"""`--sandbox none`: commands run with all the operator's rights, and see every path where it is."""

import os
from collections.abc import Sequence
from pathlib import Path

from rebut_repo.sandbox.base import Mount, Sandbox
from rebut_repo.workspaces import Checkout


class Unconfined(Sandbox):
    name = "none"
    isolates = False

    async def check(self) -> None:
        """It needs nothing of the machine."""

    def inside(self, checkout: Checkout, path: Path, mounts: Sequence[Mount] = ()) -> Path:
        return path

    def confine(
        self, checkout: Checkout, mounts: Sequence[Mount], network: bool, read_only: bool, unprivileged: bool
    ) -> list[str]:
        return []

    def search_path(self) -> list[Path]:
        return [*self.toolchains.path, *map(Path, os.get_exec_path())]
