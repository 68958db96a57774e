"""Programs that the marked tests need, installed on first use into the checkout's `.tools` folder."""

import asyncio
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

TOOLS = Path(__file__).parents[2] / ".tools"


def installed(name, install):
    """The folder for `name`, after `install(folder)` has succeeded in it once."""
    folder = TOOLS / re.sub(r"[^\w.]+", "-", name).strip("-")
    TOOLS.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / ".installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / ".installed").touch()
    return folder


def conda_program(package, program):
    """A program from conda-forge, such as `conda_program("mongodb", "mongod")`."""

    def install(folder):
        if shutil.which("micromamba"):
            command = ["micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", package]
            subprocess.run(command, check=True)
        else:
            with ThreadPoolExecutor() as thread:  # the caller may be inside an event loop
                thread.submit(asyncio.run, rattle(package, folder)).result()

    return installed(package, install) / "bin" / program


async def rattle(package, folder):
    import rattler

    records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


def npm_package(*specs):
    """The `node_modules` folder that holds these packages, such as `npm_package("@octokit/openapi@24.0.0")`."""

    def install(folder):
        folder.mkdir()
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, *specs], check=True)

    return installed("+".join(specs), install) / "node_modules"
