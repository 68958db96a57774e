"""The real `rebut` command, with a home and an operator's file of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from rebut_cli.commands.demo import EXAMPLE
from rebut_cli.commands.demo import copy_example as example_repo

__all__ = ["EXAMPLE", "Rebut", "bring_up", "eventually", "example_repo"]

PROGRAM = Path(sys.executable).with_name("rebut")


def _heed_ctrl_c():
    """Tests that a shell runs in the background would pass on its deafness to SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Rebut:
    """Keyword arguments are variables. The cache is the test session's, so that set-up is paid once."""

    before = ()
    """The words of a program that starts it."""

    def __init__(self, folder, **env):
        self.folder, self.home, self.config = folder, folder / "home", folder / "config.toml"
        folder.mkdir(parents=True, exist_ok=True)
        self.config.touch()
        self.env = {**os.environ, "REBUT_HOME": str(self.home), "REBUT_CONFIG": str(self.config), **env}
        for name in ("FORCE_COLOR", "PYTHONDONTWRITEBYTECODE"):  # without bytecode, each start takes twice as long
            self.env.pop(name, None)

    def start(self, *args, **options):
        """The caller ends the process."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        defaults = {"cwd": self.folder, "env": self.env, "encoding": "utf-8", "preexec_fn": _heed_ctrl_c, **pipes}
        return subprocess.Popen([*self.before, PROGRAM, *map(str, args)], **defaults | options)

    def run(self, *args, stdin="", timeout=240, **options):
        with self.start(*args, stdin=subprocess.PIPE, **options) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout)
            finally:
                process.kill()
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def json(self, *args, exits=0, **options):
        done = self.run(*args, "--json", **options)
        assert done.returncode == exits, done.stderr
        return json.loads(done.stdout)


def bring_up(background, repo, user, flags=("--model", "openai:mock")):
    """Starts `rebut up`, and points the user's commands at it."""
    process = background("up", "--port", 0, "--repo", repo, *flags)
    link = urlsplit(next(line.strip() for line in process.stdout if line.startswith("http://127.0.0.1:")))
    user.env |= {"REBUT_SERVER": f"http://{link.netloc}", "REBUT_TOKEN": parse_qs(link.query)["token"][0]}
    return process


def eventually(probe, timeout=120):
    """The probe's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value
