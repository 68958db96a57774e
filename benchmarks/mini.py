"""The baseline for speed: mini-swe-agent, in an environment of its own, on the same instant mock as Rebut."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.models import ModelServer, tool
from tests.support.programs import installed

PACKAGE = "mini-swe-agent==2.4.6"
QUIET = {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def install(folder):
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "--python", folder, PACKAGE], check=True)


def ratios(key, pairs):
    each = [ours / theirs for ours, theirs in pairs]
    return {key: statistics.median(each), f"{key}Lowest": min(each), f"{key}Highest": max(each)}


def run_mini(steps):
    """When it was started, and when each of its requests came. It runs `steps` commands before it submits."""

    def script(asked):
        return tool("bash", command="true" if asked.step <= steps else "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")

    program = installed(PACKAGE, install) / "bin" / "mini"
    with ModelServer(script) as server, tempfile.TemporaryDirectory() as home:
        options = ["-m", "openai/mock", "-c", "mini.yaml", "-c", f"model.model_kwargs.api_base={server.url}/v1"]
        env = {"PATH": os.environ["PATH"], "HOME": home, **QUIET, **server.env}
        started = time.monotonic()
        command = [program, "-y", "--exit-immediately", "-t", "Do as the model says.", *options]
        subprocess.run(command, cwd=home, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return started, [asked.at for asked in server.requests]
