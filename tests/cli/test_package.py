"""Rebut as it is installed, outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from docs import example

pytestmark = [pytest.mark.package, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def call(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_delivers_a_branch_that_verifies(tmp_path, source):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(UV, "build", "--wheel", "--out-dir", tmp_path, ROOT, cwd=tmp_path)
        [package] = tmp_path.glob("*.whl")
    call(UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    call(UV, "pip", "install", "--python", "venv", "-c", ROOT / "constraints.txt", package, cwd=tmp_path)
    rebut, own = tmp_path / "venv/bin/rebut", {"TMPDIR": str(tmp_path), "REBUT_HOME": str(tmp_path / "home")}

    run = json.loads(call(rebut, "demo", "--json", cwd=tmp_path, **own, **example.SETTINGS))
    assert run["status"] == "delivered"
    assert all(charge["model"].startswith(f"replay:{tmp_path}") for charge in run["charges"])
    page, current = map(example.stable_lines, (example.PAGE.read_text(encoding="utf-8"), example.page(run)))
    assert page == current, "Run `make example`."
    arguments = ("--repo", run["repo"], "--base", run["base"], "--head", run["branch"], "--json")
    assert json.loads(call(rebut, "verify", *arguments, cwd=tmp_path, **own))["verdict"] == "proven"
