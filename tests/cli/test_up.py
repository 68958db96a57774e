import signal
import threading

from tests.support.cli import Rebut, bring_up, eventually
from tests.support.models import ModelServer
from tests.support.tiny import ISSUE, draft


def test_commands_drive_a_server_which_picks_up_its_runs_after_a_kill(rebut, repo, background, tmp_path):
    user, killed = Rebut(tmp_path / "elsewhere"), threading.Event()
    (user.folder / "design.md").write_text("Twice means two times.")

    def script(asked):
        if asked.task == "draft-spec":
            return draft(openQuestions=["May old results change?"])
        return killed.wait(240) and draft(kind="exploration", findings=["calc.py:2 adds."])

    with ModelServer(script) as model:
        rebut.env |= model.env
        server = bring_up(background, repo, user)
        run = user.json("run", ISSUE, "--repo", repo, "--no-debate", "--context", "design.md", exits=3)
        assert [reference["title"] for reference in run["references"]] == ["design.md"]

        answering = background("answer", run["run"], "Yes.", env=user.env)
        eventually(lambda: len(model.requests) == 2)
        for process in (answering, server):
            process.kill()
            process.wait()
        killed.set()
        server = bring_up(background, repo, user)
        watched = user.run("watch", run["run"])

    assert watched.returncode == 0, watched.stderr
    assert "[spec] user: " in watched.stdout
    assert "calc.py:2 adds." in watched.stdout
    assert [each["status"] for each in user.json("list")["runs"]] == ["unchanged"]
    assert "already ended" in user.run("cancel", run["run"]).stderr
    assert "refused the token" in user.run("list", env=user.env | {"REBUT_TOKEN": "x" * 20}).stderr
    assert list(user.home.iterdir()) == []
    server.send_signal(signal.SIGTERM)
    assert (server.wait(30), server.stderr.read()) == (0, "")
    assert "Cannot reach" in user.run("list").stderr


def test_with_no_model_it_still_serves_and_a_run_says_what_it_lacks(repo, background, tmp_path):
    user = Rebut(tmp_path / "elsewhere")
    bring_up(background, repo, user, flags=())
    assert "No model is named" in user.json("run", ISSUE, "--repo", repo, exits=1)["stop"]["reason"]
