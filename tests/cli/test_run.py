"""One run of the tiny project, interrupted twice on its way, and all that the commands can then say of it."""

import json
import signal
import subprocess
import threading
from types import SimpleNamespace

import pytest

from tests.support.cli import Rebut, eventually
from tests.support.models import KEY, ModelServer
from tests.support.pictures import PNG
from tests.support.repos import run_git
from tests.support.rules import images
from tests.support.tiny import ISSUE, script, tiny_repo

HOSTILE = "[bold red]markup[/] \x1b]0;title\x07\x1b[2J"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("story")
    repo, over = tiny_repo(folder / "repo"), threading.Event()
    (repo / "draft.txt").write_text("Not committed.")
    to_hold = {"question-spec", "implement"}

    def holding(asked):
        if asked.task in to_hold:
            to_hold.remove(asked.task)
            over.wait(240)
        answer = script(asked)
        return answer | {"summary": HOSTILE} if asked.task == "judge" else answer

    def stop_at(task, number, *args, **options):
        with rebut.start(*args, **options) as process:
            try:
                eventually(lambda: task not in to_hold or process.poll() is not None)
                assert process.poll() is None, process.communicate()
                process.send_signal(number)
                return SimpleNamespace(output=process.communicate(timeout=60), code=process.returncode)
            finally:
                process.kill()

    with ModelServer(holding) as server:
        rebut = Rebut(folder, REBUT_VERIFIER__MUTATION_SECONDS="0", **server.env)
        (folder / "issue.md").write_text(f"{ISSUE}\n{'More. ' * 50_000}")
        (folder / "shot.png").write_bytes(PNG)
        with (folder / "issue.md").open() as issue:
            arguments = ("--file", "-", "--repo", repo, "--model", "openai:mock", "--record", "replies.yaml")
            arguments += ("--context", "shot.png")
            interrupted = stop_at("question-spec", signal.SIGINT, "run", *arguments, stdin=issue)
        name = rebut.json("list")["runs"][0]["run"]
        stop_at("implement", signal.SIGKILL, "resume", name, cwd=repo)
        listed, watched = rebut.run("list"), rebut.run("watch", name)
        resumed = rebut.run("resume", name)
        over.set()
    assert resumed.returncode == 0, resumed.stdout + resumed.stderr
    run = rebut.json("show", name)
    return SimpleNamespace(**locals())


def test_the_branch_is_delivered_and_the_checkout_is_untouched(story):
    assert story.run["status"] == "delivered"
    assert "* 2" in run_git(story.repo, "show", f"{story.run['branch']}:calc.py")
    assert run_git(story.repo, "status", "--short", "--branch") == "## main\n?? draft.txt"
    with open(story.run["evidenceFile"]) as evidence, open(story.run["pullRequestFile"]) as text:  # noqa: PTH123
        assert json.load(evidence)["verdict"] == "proven"
        assert "It added two." in text.read()


def test_an_image_reaches_the_spec_roles(story):
    assert {asked.task for asked in story.server.requests if any(images(asked))} == {"draft-spec", "question-spec"}
    assert story.run["specs"][-1]["unreadReferences"] == []


def test_what_each_role_did_can_be_shown(story):
    assert "edit_file calc.py" in story.rebut.run("show", story.name, "--activity").stdout


def test_ctrl_c_says_how_to_go_on(story):
    stdout, stderr = story.interrupted.output
    assert story.interrupted.code == 130
    assert f"rebut resume {story.name}" in stderr
    assert "Traceback" not in stderr
    assert "uncommitted" in stdout.lower()


def test_a_run_that_nobody_drives_says_so(story):
    assert "interrupted" in story.listed.stdout
    assert story.watched.returncode == 2
    assert f"rebut resume {story.name}" in story.watched.stderr


def test_only_the_turns_that_were_cut_short_are_taken_again(story):
    turns = [asked.task for asked in story.server.requests if asked.step == 1]
    assert {task for task in turns if turns.count(task) > 1} == {"question-spec", "implement"}


def test_flags_are_remembered_and_no_key_is(story):
    assert "juror" in (story.folder / "replies.yaml").read_text()
    files = [path for path in story.rebut.home.rglob("*") if path.is_file()]
    assert files
    assert not [path for path in files if KEY.encode() in path.read_bytes()]


def test_state_is_closed_to_other_users(story):
    home = story.rebut.home
    for path in [home, home / "runs.db", home / "blobs", *home.glob("runs/*/address.json")]:
        assert path.stat().st_mode & 0o077 == 0, path


def test_a_pipe_gets_plain_lines_and_model_text_stays_text(story):
    assert "\x1b" not in story.resumed.stdout
    assert "[delivery] juror: resolve: [bold red]markup[/]" in story.resumed.stdout
    assert "Delivered: Multiply in double" in story.resumed.stdout


def test_show_gives_the_cost_by_phase_and_role(story):
    rows = [row.split() for row in story.rebut.run("show", story.name).stdout.partition("\nCost\n")[2].splitlines()]
    calls = {row[0]: row[1] for row in rows if len(row) == 6 and row[-1] == "unknown"}
    assert calls["test-engineer"] == "2"
    assert sum(int(calls[phase]) for phase in ("Spec", "Build", "Delivery")) == story.run["usage"]["calls"]


def test_show_gives_a_diff_that_applies_and_a_page(story):
    diff = story.rebut.run("show", story.name, "--diff").stdout
    subprocess.run(["git", "apply", "--check"], cwd=story.repo, input=diff, text=True, check=True)
    page = story.rebut.run("show", story.name, "--html").stdout
    assert page.lower().startswith("<!doctype html")
    assert "test_three" in page


def test_a_command_that_does_not_fit_is_explained(story):
    done = story.rebut.run("cancel", story.name)
    assert (done.returncode, done.stderr) == (2, f"rebut: Run {story.name} has already ended (delivered).\n")
