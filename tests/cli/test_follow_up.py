import json
import threading
from pathlib import Path

from tests.support.cli import Rebut, bring_up, eventually
from tests.support.models import ModelServer
from tests.support.repos import run_git
from tests.support.tiny import ISSUE, followed_up

TRIPLE, QUADRUPLE = "Add triple, for 3 times the number", "Add quadruple, for 4 times the number"


def test_each_follow_up_is_one_verified_commit_on_the_branch_as_people_left_it(rebut, repo, background, tmp_path):
    killed = threading.Event()

    def script(asked):
        return (TRIPLE not in asked.prompt or killed.wait(240)) and followed_up(asked)

    def refusal(words):
        return rebut.json("follow-up", name, words, exits=2)["error"]["cause"]

    with ModelServer(script) as model:
        rebut.env |= model.env | {"REBUT_VERIFIER__RERUNS": "1"}
        run = rebut.json("run", ISSUE, "--repo", repo, "--model", "openai:mock", "--no-debate")
        name, branch = run["run"], run["branch"]
        run_git(repo, "switch", "--quiet", branch)
        (repo / "NOTES.md").write_text("By hand.\n")
        run_git(repo, "add", "NOTES.md")
        run_git(repo, "commit", "--quiet", "--message", "Add notes")
        assert "is empty" in refusal(" ")
        assert f"is checked out in {repo}" in refusal(TRIPLE)
        run_git(repo, "switch", "--quiet", "--detach")

        following = background("follow-up", name, f"{TRIPLE}\n\nAsk @all.")
        eventually(lambda: TRIPLE in model.requests[-1].prompt)
        following.kill()
        following.wait()
        killed.set()
        assert f"rebut resume {name}" in refusal(TRIPLE)
        assert rebut.json("resume", name)["followUps"] == 1

        user, tip = Rebut(tmp_path / "elsewhere"), run_git(repo, "rev-parse", branch)
        bring_up(background, repo, user)
        run_git(repo, "branch", "--delete", "--force", branch)
        calls = len(model.requests)
        assert "has been deleted" in user.json("follow-up", name, QUADRUPLE, exits=1)["stop"]["reason"]
        assert len(model.requests) == calls
        run_git(repo, "branch", branch, tip)
        run = user.json("resume", name)

    subjects = run_git(repo, "log", "--format=%s", f"{run['base']}..{branch}").splitlines()
    assert subjects == [QUADRUPLE, TRIPLE, "Add notes", "Multiply in double"]
    text, evidence = Path(run["pullRequestFile"]).read_text(), json.loads(Path(run["evidenceFile"]).read_text())
    assert (evidence["head"], evidence["verdict"]) == (run_git(repo, "rev-parse", branch), "proven")
    assert {test.rpartition("_")[2] for test in evidence["failToPass"]} == {"three", "triple", "quadruple"}
    assert f"--head {evidence['head'][:12]}" in text
    assert f"- {TRIPLE} Ask @\u200ball.\n- {QUADRUPLE}\n" in text
