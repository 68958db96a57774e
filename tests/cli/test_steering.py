"""People at the gates. These runs end in Spec, as explorations, since Build adds nothing to what is tested."""

import os
import pty
import select
import threading

import yaml

from tests.support.cli import eventually
from tests.support.models import ModelServer
from tests.support.repos import run_git
from tests.support.tiny import ISSUE, NEW_TEST, NO_OBJECTION, draft, replay, script, tiny_repo

QUESTION = "May old results change?"
EXPLORED = draft(kind="exploration", findings=["calc.py:2 adds."])


def drafts(rebut, *replies):
    model = replay(rebut.folder / "replies.yaml", {"requirements-synthesizer": [[reply] for reply in replies]})
    return "--no-debate", "--model", model


def test_a_run_waits_for_an_answer_and_then_for_approval_with_edits(rebut, repo):
    model = drafts(rebut, draft(openQuestions=[QUESTION]), draft())
    run = rebut.json("run", ISSUE, "--repo", repo, "--approve-spec", *model, exits=3)
    assert (run["status"], run["stop"]["questions"]) == ("waiting", [QUESTION])

    run = rebut.json("answer", run["run"], "Yes, they may.", exits=3)
    assert run["stop"]["kind"] == "spec-approval"
    assert run["guidance"][0]["text"].endswith("Yes, they may.")

    late = rebut.json("answer", run["run"], "No, they may not.", exits=2)
    assert "send it again with `--to 2`" in late["error"]["cause"]

    spec = yaml.safe_load(rebut.run("show", run["run"], "--spec").stdout)
    edited = yaml.safe_dump(spec | {"kind": "exploration", "objective": "Only look."})
    older = rebut.json(
        "approve", run["run"], "--spec", "-", stdin=edited.replace("revision: 2", "revision: 1"), exits=2
    )
    assert "has moved on" in older["error"]["cause"]
    run = rebut.json("approve", run["run"], "--spec", "-", stdin=edited)
    assert (run["status"], run["specs"][-1]["objective"]) == ("unchanged", "Only look.")


def test_a_terminal_is_asked_in_place(rebut, repo, background):
    model = drafts(rebut, draft(openQuestions=[QUESTION]), draft())
    rebut.env |= {"TERM": "xterm", "VISUAL": "sed -i s/changes-behaviour/exploration/", "TMPDIR": str(rebut.folder)}
    ours, theirs = pty.openpty()
    process = background("run", ISSUE, "--repo", repo, "--approve-spec", *model, stdin=theirs, stdout=theirs)
    screen = bytearray()

    def shows(words):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return words.encode() in screen

    for prompt, keys in [
        ("Your answer", "Yes, they may.\n\napprove\nand more"),
        ("Build this spec?", "e\n"),
        ("Unchanged", ""),
    ]:
        eventually(lambda prompt=prompt: shows(prompt))
        os.write(ours, keys.encode())
    assert process.wait(60) == 0
    assert shows(QUESTION)
    assert shows("Approved the spec.")
    [rest_of_the_paste] = rebut.folder.glob("rebut-unsent-*")
    assert rest_of_the_paste.read_text().split() == ["approve", "and", "more"]
    os.close(ours)
    os.close(theirs)


def test_a_spent_budget_parks_the_run_until_it_gets_more(rebut, repo):
    run = rebut.json("run", ISSUE, "--repo", repo, "--tokens", 10, *drafts(rebut, EXPLORED, EXPLORED), exits=3)
    assert run["stop"]["kind"] == "budget"
    advised = run["stop"]["nextStep"].partition("with: rebut ")[2].split()
    assert rebut.json(*advised)["stop"]["kind"] == "explored"


def test_one_run_is_guided_and_cancelled_from_outside_while_another_goes_on(rebut, repo, background):
    over = threading.Event()
    with ModelServer(lambda asked: over.wait(240) and script(asked)) as server:
        rebut.env |= server.env
        first = background("run", ISSUE, "--repo", repo, "--model", "openai:mock")
        name = first.stdout.readline().split()[1].rstrip(":")
        watcher = background("watch", name)
        eventually(lambda: server.requests)
        assert rebut.json("run", ISSUE, "--repo", repo, *drafts(rebut, EXPLORED))["status"] == "unchanged"
        assert "as guidance" in rebut.run("answer", name, "Keep it short.").stdout
        assert rebut.json("cancel", name)["status"] == "cancelled"
        for process in (first, watcher):  # the model has still not answered
            assert process.wait(60) == 1
            assert "user: Keep it short." in process.stdout.read()
        over.set()
    assert run_git(repo, "branch") == "* main"


def test_review_reports_only_what_reproduced(rebut, tmp_path):
    repo = tiny_repo(tmp_path / "reviewed", change={"calc.py": "def double(number):\n    return number**2\n"})

    def objection(claim, **proof):
        return {"claim": claim, "clause": "objective", "severity": "major", "target": "code", "proof": proof}

    objections = [
        objection("It squares.", kind="test", path="test_three.py", content=NEW_TEST, test="test_three"),
        objection("It calls eval.", kind="quotation", path="calc.py", startLine=1, endLine=2, text="eval(number)"),
    ]
    others = ["test-coverage-reviewer", "security-analyst", "performance-reviewer", "maintainability-reviewer"]
    turns = {"acceptance-reviewer": [[NO_OBJECTION[0] | {"objections": objections}]]}
    model = replay(tmp_path / "replies.yaml", turns | {role: [NO_OBJECTION] for role in others})
    done = rebut.run("review", "head", "--repo", repo, "--model", model)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "It squares." in done.stdout
    assert "self.assertEqual(double(3), 6)" in done.stdout
    assert "eval" not in done.stdout
