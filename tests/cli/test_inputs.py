import io
import json
import sys

import pytest

from rebut_cli.commands import options
from rebut_cli.terminal import inputs
from rebut_cli.terminal.spec_file import read_spec, write_spec
from rebut_schemas.spec import Spec
from rebut_shared.errors import RebutError
from tests.support.models import ModelServer
from tests.support.repos import commit_files, run_git
from tests.support.tiny import ISSUE, SPEC, script

MODEL = ("--model", "openai:mock")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((ISSUE, "--repo", "repo"), "No model is named"),
        ((ISSUE, "--repo", "repo", "--model", "anthropic:any"), "ANTHROPIC_API_KEY is not set"),
        ((ISSUE, "--repo", "nowhere", *MODEL), "is not a git repository"),
        ((ISSUE, "--repo", "unborn", *MODEL), "has no commits"),
        ((ISSUE, "--repo", "repo", "--base", "trunk", *MODEL), "named 'trunk'"),
        (("repo/calc.py", "--repo", "repo", *MODEL), "Write --file repo/calc.py"),
        ((ISSUE, "--repo", "repo", "--record", "repo/calc.py", *MODEL), "Cannot read the recording"),
        ((" \n", "--repo", "repo", *MODEL), "The issue is empty"),
        ((ISSUE, "--repo", "repo", "--dollars", "nan", *MODEL), "The budget is not valid"),
        (("https://tracker.invalid/browse/A-1", "--repo", "repo", *MODEL), "[context.jira]"),
    ],
)
def test_bad_input_exits_2_and_leaves_no_run(rebut, repo, arguments, message):
    run_git(rebut.folder, "init", "--quiet", "unborn")
    with ModelServer(script) as server:
        rebut.env |= {name: value for name, value in server.env.items() if name.startswith("OPENAI")}
        done = rebut.run("run", *arguments, "--json")
    assert done.returncode == 2
    assert message in done.stderr
    assert message in " ".join(json.loads(done.stdout)["error"].values())
    assert not server.requests
    assert not list(rebut.home.glob("runs/*"))


def test_a_broken_rebut_toml_exits_2_before_any_model_call(rebut, repo):
    commit_files(repo, {"rebut.toml": "test = pytest\n"})
    with ModelServer(script) as server:
        rebut.env |= server.env
        run = rebut.json("run", ISSUE, "--repo", repo, *MODEL, exits=2)
    assert run["stop"]["kind"] == "could-not-start"
    assert "rebut.toml" in run["stop"]["reason"]
    assert not server.requests


@pytest.mark.parametrize(
    "saved", ["# Größe 検索\n\nText\n", "\ufeff# Größe 検索\r\n\r\nText\r\n", "\n# Größe 検索\r\rText"]
)
def test_an_issue_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "issue.md").write_bytes(saved.encode())
    words = inputs.words_from(None, str(tmp_path / "issue.md"), "issue")
    assert (inputs.title_of(words), words) == ("Größe 検索", "# Größe 検索\n\nText")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("Größe".encode("utf-16"), "Save it as UTF-8"),
        ("Size".encode("utf-16-le"), "Save it as UTF-8"),
        ("Größe".encode("latin-1"), "Save it as UTF-8"),
        (b"x" * (inputs.MOST_BYTES + 1), "over 5 MiB"),
    ],
    ids=["utf-16", "utf-16-without-mark", "latin-1", "huge"],
)
def test_a_file_that_cannot_be_taken_is_refused_by_cause(tmp_path, data, message):
    (tmp_path / "issue.md").write_bytes(data)
    with pytest.raises(RebutError, match=message):
        inputs.read_text(str(tmp_path / "issue.md"))


def test_standard_input_stays_open_for_the_run_that_asks_whether_it_is_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Mend it.\n")))
    assert inputs.read_text("-") == "Mend it."
    assert not sys.stdin.isatty()


@pytest.mark.parametrize(("text", "file", "message"), [(None, None, "missing"), ("a", "b", "given twice")])
def test_an_issue_is_given_once(text, file, message):
    with pytest.raises(RebutError, match=message):
        inputs.words_from(text, file, "issue")


def test_a_repository_has_one_name_from_any_folder_in_it(repo):
    (repo / "docs").mkdir()
    assert inputs.location(str(repo / "docs")) == inputs.location(f"{repo}/") == str(repo.resolve())


@pytest.mark.parametrize("address", ["git@forge.invalid:acme/shop.git", "ssh://forge.invalid/acme/shop"])
def test_an_ssh_address_is_not_taken_for_a_folder(address):
    with pytest.raises(RebutError, match="https://"):
        inputs.location(address)


def test_a_run_name_cannot_be_a_path():
    with pytest.raises(RebutError, match="not the name of a run"):
        options.run_name("../priors")


def test_a_spec_survives_its_file_and_a_misspelt_key_is_refused():
    spec = Spec.model_validate(SPEC | {"objective": "Größe: yes # no"})
    assert (read_spec(write_spec(spec, 2)), read_spec(spec.model_dump_json())) == ((spec, 2), (spec, None))
    with pytest.raises(RebutError, match="requirments"):
        read_spec(write_spec(spec, 2).replace("requirements:", "requirments:"))
