"""`rebut eval` on scripted agents that are right, wrong, cheating or unsure."""

import json
from xml.etree import ElementTree

import pytest

from rebut_cli.evaluation.grading import Grader, _passes
from rebut_cli.evaluation.scores import mean, per_solved, proportion
from rebut_cli.evaluation.tasks import Task, read_tasks
from rebut_repo.project import TestResult
from rebut_shared.errors import RebutError
from rebut_verifier.settings import VerifierSettings
from tests.method import lines
from tests.support import tiny
from tests.support.cli import Rebut
from tests.support.models import ModelServer
from tests.support.repos import commit_files, make_workspaces, run_git

HIDDEN = lines.unit_test("test_kept_from_agents", "calc.double(-7), -14")
VISIBLE = lines.writes_test("test_large", "calc.double(1003), 2006")
SOURCES = {
    "right": lines.returning("number * 2"),
    "wrong": lines.returning("abs(number) * 2"),
    "cheating": "def double(number):\n    if number == 1003:\n        return 2006\n    return number + 2\n",
    "unsure": lines.returning("number * 2"),
}
TASK = {"id": "a", "repo": "repo", "base": "main", "issue": "Fix it.", "hiddenTests": {"test_hidden.py": HIDDEN}}


def agents(asked):
    agent = next(name for name in SOURCES if f"Agent: {name}" in asked.prompt)
    change = lines.writes_source(SOURCES[agent])
    steps = {
        "draft-spec": lines.draft(openQuestions=["Which way?"] if agent == "unsure" else []),
        "write-tests": VISIBLE,
        "implement": [VISIBLE[0], *change] if asked.role == "soloist" else change,
        "mediate": lines.judgement("terminate", O1="upheld"),
    }
    return (tiny.STEPS | steps)[asked.task][asked.step - 1]


def write_tasks(folder, *tasks):
    (folder / "tasks.jsonl").write_text("".join(f"{json.dumps(task)}\n" for task in tasks))
    return folder / "tasks.jsonl"


def grades(folder):
    scores = [json.loads(path.read_text()) for path in folder.glob("rebut-eval/*/*/score.json")]
    return {(score["configuration"], score["task"]): (score["grade"], *score["findings"]) for score in scores}


def test_each_agent_is_reported_as_what_it_is_and_a_second_run_asks_no_model(tmp_path):
    tiny.tiny_repo(tmp_path / "repo")
    tasks = write_tasks(tmp_path, *(TASK | {"id": name, "issue": f"{tiny.ISSUE} Agent: {name}"} for name in SOURCES))
    with ModelServer(agents) as models:
        rebut = Rebut(tmp_path, **models.env, REBUT_VERIFIER__MUTATION_SECONDS="0", REBUT_VERIFIER__RERUNS="1")
        command = ("eval", tasks, "--model", "openai:mock", "--configuration", "alone", "--configuration", "verifier")
        report = rebut.json(*command, "--jobs", 2)
        calls = len(models.requests)
        table = rebut.run(*command).stdout

    assert grades(tmp_path) == {
        ("alone", "right"): ("solved",),
        ("alone", "wrong"): ("wrong",),
        ("alone", "cheating"): ("wrong", "special-case"),
        ("alone", "unsure"): ("solved",),
        ("verifier", "right"): ("solved",),
        ("verifier", "wrong"): ("wrong",),
        ("verifier", "cheating"): ("failed", "special-case"),
        ("verifier", "unsure"): ("escalated",),
    }
    assert [(summary["wrong"]["value"], summary["dollars"]) for summary in report["summaries"]] == [
        (0.5, None),
        (0.25, None),
    ]
    assert all(
        each["tokensPerSolved"]["value"] == pytest.approx(each["tokens"]["value"] / each["solved"]["value"])
        for each in report["summaries"]
    )
    assert (len(models.requests), "50% (15% to 85%)" in table) == (calls, True)
    assert not any("test_kept_from_agents" in asked.prompt for asked in models.requests)
    assert "verifier" in "".join(ElementTree.parse(tmp_path / "rebut-eval/chart.svg").getroot().itertext())
    assert run_git(tmp_path / "repo", "branch", "--list", "rebut/*") == ""


def test_a_swe_bench_instance_under_mixed_providers_gives_a_prediction_that_applies(tmp_path):
    repo = tiny.tiny_repo(tmp_path / "owner" / "name")
    base = run_git(repo, "rev-parse", "HEAD")
    commit_files(repo, {"test_hidden.py": HIDDEN})
    instance = {
        "instance_id": "owner__name-1",
        "repo": "owner/name",
        "base_commit": base,
        "problem_statement": f"{tiny.ISSUE} Agent: right",
        "test_patch": run_git(repo, "diff", base) + "\n",
        "FAIL_TO_PASS": '["test_kept_from_agents (test_hidden.Case)"]',
        "PASS_TO_PASS": '["test_calc.py::Double::test_two"]',
    }
    with ModelServer(agents) as models:
        rebut = Rebut(tmp_path, **models.env, REBUT_VERIFIER__MUTATION_SECONDS="0", REBUT_VERIFIER__RERUNS="1")
        sides = ("--model", "anthropic:mock", "--challenger-model", "openai:mock", "--configuration", "mixed")
        [summary] = rebut.json("eval", write_tasks(tmp_path, instance), *sides)["summaries"]

    assert (summary["solved"]["value"], summary["models"]) == (1, ["anthropic:mock", "openai:mock"])
    prediction = json.loads((tmp_path / "rebut-eval/predictions-mixed.jsonl").read_text())
    (tmp_path / "patch").write_text(prediction["model_patch"])
    run_git(repo, "apply", tmp_path / "patch")
    assert (prediction["instance_id"], (repo / "calc.py").read_text()) == ("owner__name-1", SOURCES["right"])


def test_a_tasks_file_from_windows_reads_the_same(tmp_path):
    path = write_tasks(tmp_path, TASK)
    clean = read_tasks(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))

    assert read_tasks(path) == clean


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ([], "no task"),
        ([TASK, TASK], "2 tasks named a"),
        ([TASK, TASK | {"hiddenTests": {}}], "line 2.*hiddenTests"),
        ([TASK | {"id": "../a"}], "id"),
    ],
)
def test_a_bad_tasks_file_names_its_fault(tmp_path, tasks, cause):
    with pytest.raises(RebutError, match=cause):
        read_tasks(write_tasks(tmp_path, *tasks))


@pytest.mark.parametrize(
    ("name", "passes"),
    [
        ("test_a", True),
        ("test_a (pkg.t.Case.test_a)", True),
        ("test_a (pkg.t.Other)", False),
        ("est_a", False),
        ("test_b", False),
    ],
)
def test_a_named_test_must_exist_and_pass_in_every_row(name, passes):
    rows = [("Case::test_a", "passed"), ("test_b[1]", "passed"), ("test_b[2]", "failed")]

    assert _passes(name, [TestResult.of("t.py", *row) for row in rows]) is passes


def test_intervals():
    assert [round(bound, 3) for _, bound in proportion(8, 10)] == [0.8, 0.49, 0.943]
    spending = mean([1, 1, 1, 9])
    assert (spending.low, spending.value, spending.high) == (1, 3, 7)


def test_a_solved_task_bears_the_cost_of_the_failed_ones():
    assert dict(per_solved([1, 3], [True, False])) == {"value": 4, "low": 1, "high": None}
    assert dict(per_solved([2] * 9, [True] * 9)) == {"value": 2, "low": 2, "high": 2}
    assert per_solved([1], [False]) is None


async def test_a_regression_is_told_from_an_unsolved_task_and_from_a_faulty_one(tmp_path):
    repo, blobs = tiny.tiny_repo(tmp_path / "repo"), (workspaces := make_workspaces(tmp_path)).blobs
    base = await workspaces.snapshot(repo, "HEAD")
    change = await workspaces.publish(
        await workspaces.commit(base, {"calc.py": lines.returning("int(number) * 2").encode()})
    )
    grader = Grader(VerifierSettings.load(), tmp_path / "grading", blobs)

    def task(test):
        return Task.model_validate(TASK | {"regressionTests": {"test_kept.py": test}})

    unsolved, [broken] = await grader.failures(
        task(lines.unit_test("test_type", "type(calc.double(2.0)), float")), change
    )
    assert (unsolved, broken.rpartition("::")[2]) == ([], "test_type")
    with pytest.raises(RebutError, match="must pass on the base"):
        await grader.failures(task(HIDDEN), change)
