"""The three coding agents, from npm. Run as a module, it installs them."""

import os
import subprocess

from rebut_shared.binaries import find_program
from tests.support.programs import TOOLS, installed

PACKAGES = ("@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3", "opencode-ai@1.19.5")


def agents_folder():
    """The folder that holds `claude`, `codex` and `opencode`."""

    def install(folder):
        (folder / "home").mkdir(parents=True)
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, *PACKAGES], check=True)
        # The install scripts start the programs, which must never have the network or a real home folder.
        bare = {"PATH": os.environ["PATH"], "HOME": str(folder / "home")}
        subprocess.run(["unshare", "-rn", "npm", "rebuild", "--silent"], cwd=folder, env=bare, check=True)

    return installed("+".join(PACKAGES), install) / "node_modules" / ".bin"


def search_path():
    """Rebut's own programs too are fetched beforehand, where this machine lacks them."""
    agents, own = agents_folder(), [find_program(name, TOOLS).parent for name in ("nats-server", "bwrap")]
    return os.pathsep.join(map(str, [agents, os.environ["PATH"], *own]))


if __name__ == "__main__":
    search_path()
