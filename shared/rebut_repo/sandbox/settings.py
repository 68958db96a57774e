"""What the operator says about the sandbox."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt, field_validator

from rebut_shared.settings import Section, Settings


class Grants(Section):
    """What is let into the sandbox. The operator grants it; a repository can only ask."""

    variables: list[str] = []
    """The names of variables that every command gets from Rebut's own environment."""
    mounts: list[Path] = []
    """Files and folders that every command may read, at their own paths."""
    private_index: bool = False
    """Set-up gets the operator's pip, uv, npm and Go settings with their credentials."""
    network: bool = False
    """Tests get the network too."""

    @field_validator("mounts")
    @classmethod
    def expand(cls, mounts: list[Path]) -> list[Path]:
        mounts = [mount.expanduser() for mount in mounts]
        if not all(mount.is_absolute() for mount in mounts):
            raise ValueError("each must be an absolute path")
        return mounts

    def names(self) -> list[str]:
        """As the evidence lists them. No value of a variable is among them."""
        return [
            *(f"variable {name}" for name in self.variables),
            *(f"mount {mount}" for mount in self.mounts),
            *(["private package index"] if self.private_index else []),
            *(["network for tests"] if self.network else []),
        ]


class SandboxSettings(Settings):
    sandbox: Literal["bubblewrap", "none"] = "bubblewrap"
    """With none, a repository's code runs with all your rights."""
    sandbox_memory_mb: PositiveInt = 4096
    """For all the processes of one command together."""
    grants: Grants = Grants()
