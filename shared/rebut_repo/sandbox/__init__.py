"""Every command that a repository or a model chose runs in a sandbox."""

from rebut_repo.sandbox.base import Grants, Mount, Sandbox
from rebut_repo.sandbox.launch import ServiceFailed
from rebut_repo.sandbox.process import Execution, Shell
from rebut_repo.sandbox.settings import SandboxSettings

__all__ = ["Execution", "Grants", "Mount", "Sandbox", "SandboxSettings", "ServiceFailed", "Shell"]
