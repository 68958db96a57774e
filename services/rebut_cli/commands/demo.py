"""`rebut demo`."""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from rebut_cli.client.connect import connect
from rebut_cli.commands import options
from rebut_cli.terminal import follow, inputs
from rebut_cli.terminal.output import console, show, text
from rebut_schemas.api import NewRun
from rebut_schemas.commands import Overrides
from rebut_shared.errors import RebutError

PACKAGE = Path(__file__).parents[1]
EXAMPLE = PACKAGE / "example" if (PACKAGE / "example").exists() else PACKAGE.parents[1] / "examples" / "search"
"""The wheel holds a copy. An editable install uses the checkout's."""


def demo(
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    record: options.Record = None,
    sandbox: options.Sandbox = None,
    as_json: options.Json = False,
) -> None:
    """Run on a new copy of the bundled example. The replies are recorded ones, unless --model is given."""
    if challenger_model and not model:
        raise RebutError("Recorded Proposers cannot answer live Challengers.", "Give --model as well.")
    if not shutil.which("git"):
        raise RebutError("git is not installed.", "Install git 2.38 or later.")
    repo = inputs.location(str(copy_example(Path(tempfile.mkdtemp(prefix="rebut-demo-")))))
    notes = [f"The example is a new git repository, yours to look at and delete: {repo}"]
    if not model:
        notes.append("The models' replies are recorded, so nothing is paid. Tools, tests and proofs really run.")
    notes.append("`rebut up` shows the run in a browser.")
    show(console(stderr=as_json), *(text(note, "dim") for note in notes), text(""))
    issue = inputs.read_text(str(EXAMPLE / "issue.md"))
    # The recording holds one path through the debate, which the operator's options must not leave.
    overrides = Overrides() if model else Overrides(debate=True, approve_spec=False)
    new = NewRun(repo=repo, title=inputs.title_of(issue), text=issue, overrides=overrides)
    flags = inputs.flags(model or f"replay:{EXAMPLE / 'replies.yaml'}", challenger_model, sandbox, record)
    follow.start(partial(connect, flags=flags, local=True), new, as_json)


def copy_example(folder: Path) -> Path:
    """The example's project as a repository with one commit, made whatever the user's git settings are."""
    shutil.copytree(
        EXAMPLE / "project", folder, ignore=shutil.ignore_patterns("__pycache__", ".*_cache"), dirs_exist_ok=True
    )
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=Rebut", "-c", "user.email=rebut@noreply.invalid"]
    for arguments in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-q", "-m", "Add the search service"]):
        subprocess.run([*git, *arguments], cwd=folder, env=environment, check=True)
    return folder
