"""One set-up's environment in one checkout, kept in step with the files that it was made from."""

import os
from collections.abc import Sequence

from rebut_repo.project.environment import Environment
from rebut_repo.project.environments import Environments, SetupFailed
from rebut_repo.project.file_kinds import is_manifest
from rebut_repo.sandbox import Mount, Shell
from rebut_repo.workspaces import Checkout
from rebut_schemas.workspace import Workspace


class Installation:
    def __init__(self, environments: Environments, checkout: Checkout, shell: Shell) -> None:
        self._environments, self._checkout, self._shell = environments, checkout, shell
        self._layout = environments.layout
        self.environment = Environment()
        self.mounts: Sequence[Mount] = []
        self.failure: SetupFailed | None = None
        self._watched = set(filter(is_manifest, self._layout.paths))
        self._stamps: list[object] | None = None

    async def sync(self, workspace: Workspace) -> None:
        """Gives the checkout the environment of the workspace, unless the one that it has still fits."""
        inputs, files = self.environment.inputs, await self._checkout.workspaces.files(workspace)
        self.failure = None
        if not inputs.state or inputs.differences(files, self._layout.kind):
            await self._shell.close()  # its mounts are about to be replaced
            try:
                self.environment, self.mounts = await self._environments.provide(workspace, self._checkout)
            except SetupFailed as failure:
                self.failure = failure
            self._checkout.products |= self.environment.products
            # A set-up that is repeated in place may skip files that it has already built from.
            renewed = self.environment.inputs
            renewed.read |= inputs.read
            if inputs.read and not self.failure:
                renewed.state = renewed.state_of(files, self._layout.kind)
        self._watched |= self.environment.inputs.read
        self._stamps = self._stamp()

    async def refresh(self, retry: bool) -> None:
        """Repeats set-up if a manifest was edited, or another file that it read. With `retry`, also if it failed."""
        if self.environment.inputs.generates or self._stamps != self._stamp() or (retry and self.failure):
            await self.sync(await self._checkout.capture(self._may_be_input))

    def _may_be_input(self, path: str) -> bool:
        """New tests are left out: one is planted in every verification."""
        return path in self._watched or self._layout.kind(path) != "test"

    def _stamp(self) -> list[object]:
        files = (self._checkout.path / path for path in self._watched)
        return [os.path.lexists(file) and file.lstat().st_mtime_ns for file in files]
