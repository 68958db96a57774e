"""`rebut init`, and a run whose recipe a model has to repair."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.support import tiny
from tests.support.models import ModelServer, tool
from tests.support.repos import commit_files, make_repo, run_git

MODEL = ("--model", "openai:mock")
NEEDS_SETUP = tiny.FILES | {
    "calc.py": f"import version\n\n\n{tiny.FILES['calc.py']}",
    ".gitignore": "version.py\n",
    ".github/workflows/ci.yml": "steps:\n- run: touch version.py\n",
}
RECIPE = 'setup = "touch version.py"\ntest = "python3 -m unittest"'
FAKED = """test = "echo '<testsuite><testcase name=\\"a\\"/></testsuite>' > {junit}"\n"""


def repairing(*recipes):
    """Reads the CI file and gives the next recipe. The other roles mend the tiny project."""

    def script(asked):
        if asked.task != "repair-recipe":
            return tiny.script(asked)
        if asked.step == 1:
            return tool("run", command="cat .github/workflows/ci.yml; git log --format=%s")
        return {"summary": "As in CI.", "recipe": recipes[asked.number - 1]}

    return script


def test_init_tries_every_suite_writes_them_down_and_leaves_a_file_alone(rebut, tmp_path):
    files = {f"{name}/{path}": text for name in ("api", "worker") for path, text in tiny.FILES.items()}
    repo = make_repo(tmp_path / "repo", files | {"api/setup.cfg": "", "worker/setup.cfg": ""})

    report = rebut.json("init", "--repo", repo / "api")
    assert [(suite["directory"], suite["passed"]) for suite in report["suites"]] == [("api", 1), ("worker", 1)]
    assert report["toolchains"][0].startswith("Python 3")
    written = tomllib.loads((repo / "rebut.toml").read_text())
    assert written == {
        "suites": {name: {"directory": name, "test": "python3 -m unittest"} for name in ("api", "worker")}
    }

    own = 'protected_paths = ["a"]\ndirectory = "api"\nsetup = "exit 3"\n'
    (repo / "rebut.toml").write_text(own)
    done = rebut.run("init", "--json", cwd=repo)
    assert (done.returncode, (repo / "rebut.toml").read_text()) == (1, own)
    assert "exit code 3" in json.loads(done.stdout)["suites"][0]["problem"]
    assert "Set-up in api: exit 3\nSet-up in api: failed after" in done.stderr


@pytest.mark.toolchains
def test_init_has_a_model_repair_the_recipe_and_believes_only_real_tests(rebut, tmp_path):
    repo = make_repo(tmp_path / "repo", NEEDS_SETUP)
    with ModelServer(repairing(FAKED, 'directory = "nowhere"', RECIPE)) as server:
        rebut.env |= server.env
        assert not rebut.json("init", "--repo", repo, exits=1)["written"]
        assert not server.requests
        report = rebut.json("init", "--repo", repo, *MODEL)
    assert (report["suites"][0]["passed"], report["usage"]["calls"]) == (1, 6)
    assert tomllib.loads((repo / "rebut.toml").read_text()) == tomllib.loads(RECIPE)
    for words in ("No module named 'version'", "files are empty", "nowhere, which holds no files", "run: touch"):
        assert words in server.requests[-1].prompt


@pytest.mark.toolchains
def test_a_run_repairs_its_recipe_unaware_of_the_issue_and_its_evidence_can_be_checked_again(rebut, tmp_path):
    gives_no_report = "import os\n\nos.path.exists('version.py') or os._exit(1)\n\n\n" + tiny.FILES["calc.py"]
    repo = make_repo(tmp_path / "repo", NEEDS_SETUP | {"calc.py": gives_no_report})
    for message in ("An older commit", "The base"):
        commit_files(repo, {"README.md": message}, message)
    with ModelServer(repairing('setup = "exit 1"', RECIPE)) as server:
        rebut.env |= server.env
        done = rebut.run("run", tiny.ISSUE, "--repo", repo, *MODEL, "--json")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Set-up: touch version.py") == 1
    run, repairs = json.loads(done.stdout), [asked for asked in server.requests if asked.task == "repair-recipe"]
    assert len(repairs) == 4
    assert "The base\nAn older commit\n" in repairs[-1].last
    assert not any(words in asked.prompt for asked in repairs for words in ("Make double", "gives 5"))
    text = Path(run["pullRequestFile"]).read_text()
    assert "Model-written recipe" in text
    assert f"```\n{RECIPE}\n```" in text
    assert "rebut.toml" not in run_git(repo, "ls-tree", "--name-only", run["branch"])

    again = rebut.run("verify", "--repo", repo, "--evidence", run["evidenceFile"], "--json")
    assert (again.returncode, json.loads(again.stdout)["recipe"]) == (0, RECIPE)
    assert "Set-up" not in again.stderr


def test_no_model_is_paid_for_commands_that_the_project_itself_names(rebut, repo):
    commit_files(repo, {"rebut.toml": 'setup = "exit 3"\n'})
    with ModelServer(repairing(RECIPE)) as server:
        rebut.env |= server.env
        assert "exit code 3" in rebut.json("run", tiny.ISSUE, "--repo", repo, *MODEL, exits=2)["stop"]["reason"]
    assert not server.requests
