"""Writes example-pull-request.md from a real `rebut demo`. Run it with `make example`."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).with_name("example-pull-request.md")
SETTINGS = {"REBUT_VERIFIER__MUTATION_SECONDS": "600"}
"""So that every mutant is judged, however slow the machine."""
NOTE = """\
This is the pull request of [the tour](tour.md), as `rebut demo` wrote it from recorded, model-written replies.
`make example` makes this page, with names in capitals for the ids that differ in each run.
"""


def page(run):
    """The page for a run, given as `rebut demo --json` prints it."""
    text = Path(run["pullRequestFile"]).read_text(encoding="utf-8")
    varying = {
        run["run"]: "RUN",
        run["evidence"]["tree"]: "TREE",
        run["base"]: "BASE",
        run["base"][:12]: "BASE",
        run["pullRequest"]["commit"]: "HEAD",
        run["pullRequest"]["commit"][:12]: "HEAD",
    }
    for value, name in varying.items():
        text = text.replace(value, name)
    return f"# {run['pullRequest']['title']}\n\n{NOTE}\n---\n\n{text}"


def stable_lines(text):
    """A page's lines without what chance decides: counts of tokens, and the order of work done side by side."""
    return sorted(re.sub(r"about [\d,]+", "about N", text).splitlines())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.toml")
        config.touch()
        env = {name: value for name, value in os.environ.items() if not name.startswith("REBUT_")}
        env |= SETTINGS | {"TMPDIR": folder, "REBUT_HOME": f"{folder}/home", "REBUT_CONFIG": str(config)}
        printed = subprocess.check_output([Path(sys.executable).with_name("rebut"), "demo", "--json"], env=env)
        PAGE.write_text(page(json.loads(printed)), encoding="utf-8")
