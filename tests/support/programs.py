"""Programs that the marked tests need, installed on first use into the checkout's `.tools` folder."""

import asyncio
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from rebut_shared.binaries import find_program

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
        command = ["micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", package]
        with FileLock(TOOLS / "conda.lock"):  # one install rewrites the cached index that another is reading
            if shutil.which("micromamba"):
                subprocess.run(command, check=True)
            else:
                with ThreadPoolExecutor() as thread:  # the caller may be inside an event loop
                    thread.submit(asyncio.run, rattle(package, folder)).result()

    return installed(package, install) / "bin" / program


def provide(monkeypatch, *programs):
    """Puts toolchains on the PATH for one test. Cargo is the machine's, if it has one."""
    packages = {"go": "go-nocgo", "cargo": "rust", "gradle": "gradle", "kotlinc": "kotlin"}
    for program in programs:
        if program != "cargo" or not shutil.which(program):
            monkeypatch.setenv("PATH", f"{conda_program(packages[program], program).parent}:{os.environ['PATH']}")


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


def nats_for_a_cluster():
    """Debian 12 and 13 have versions that are unfit for one (see docs/deploying.md), so there this is Debian 14's."""

    def install(folder):
        def run(*command):
            return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

        (folder / "lists/partial").mkdir(parents=True)
        places = {"Dir::State::Lists": "lists", "Dir::Cache": ".", "Dir::Etc::SourceList": "sources.list"}
        apt = ["apt-get", "-qq", "-oDir::Etc::SourceParts=-", *(f"-o{key}={folder / at}" for key, at in places.items())]
        mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[0]
        (folder / "sources.list").write_text(f"deb {mirror} forky main\n")
        run(*apt, "update")
        run(*apt, "download", "nats-server")
        run("dpkg", "-x", *folder.glob("*.deb"), ".")
        shutil.rmtree(folder / "lists")

    program = find_program("nats-server")
    if not re.search(rb"v2\.(9|10)\.", subprocess.check_output([program, "--version"])):
        return program
    return installed("nats-server-forky", install) / "usr/sbin/nats-server"
