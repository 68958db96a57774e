"""`rebut verify`, as a user calls it."""

import json
import sys

import pytest

from rebut_cli.main import main
from tests.support.parcels import BASE, BUG, BUGGY, HONEST, NEW, PROOF, SOURCE, SUITE, TESTS, case
from tests.support.repos import commit_files, make_repo, run_git, write_files


@pytest.fixture
def rebut(monkeypatch, capsys):
    monkeypatch.setenv("REBUT_VERIFIER__RERUNS", "1")
    monkeypatch.setenv("COLUMNS", "200")

    def call(repo, *words):
        monkeypatch.setattr(sys, "argv", ["rebut", "verify", "--no-mutation", "--repo", *map(str, (repo, *words))])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return call


def test_a_squashed_branch_is_checked_again_from_its_evidence(rebut, tmp_path):
    repo, file = make_repo(tmp_path / "repo", BASE, HONEST), tmp_path / "evidence.json"
    run_git(repo, "switch", "--quiet", "--create", "later")
    commit_files(repo, {"tests/test_later.py": case("pass")})
    code, out, _ = rebut(repo, "--base", "later", "--head", "head", "--json", "--output", file)
    assert (code, json.loads(out)["failToPass"]) == (0, [PROOF])
    assert json.loads(file.read_text()) == json.loads(out)

    run_git(repo, "switch", "--quiet", "main")
    claims = {**json.loads(out), "head": commit_files(repo, HONEST, "Squashed")}
    file.write_text("\ufeff" + json.dumps(claims))
    code, out, _ = rebut(repo, "--evidence", file)
    assert (code, "Every claim" in out) == (0, True)

    later = commit_files(repo, {"README.md": "Slipped in"})
    file.write_text(json.dumps({**claims, "head": later, "failToPass": [PROOF, "tests/t.py::test_invented"]}))
    code, out, _ = rebut(repo, "--evidence", file, "--json")
    tree, invented = json.loads(out)["brokenClaims"]
    assert (code, "tree" in tree, "test_invented" in invented) == (1, True, True)


def test_uncommitted_work_is_verified_with_its_branch_against_the_default_one(rebut, tmp_path):
    repo, linked = make_repo(tmp_path / "repo", BASE, {SOURCE: HONEST[SOURCE]}), tmp_path / "linked"
    run_git(repo, "worktree", "add", "--quiet", linked, "head")
    write_files(linked, {"tests/test_new.py": case("assert stamps(1) == 1", imports="from parcel import stamps")})

    code, out, _ = rebut(linked / "tests", "--uncommitted", "--json")

    assert (code, json.loads(out)["failToPass"]) == (0, ["tests/test_new.py::Case::test_it"])
    assert run_git(linked, "status", "--porcelain") == "?? tests/test_new.py"


def test_a_finding_is_shown_as_text_and_a_waiver_is_said_aloud(rebut, tmp_path):
    source = BUGGY.replace(BUG, "    if grams == 1742:  # | <b>@all</b> [red] \x1b[2J\n        return 4\n" + BUG)
    repo = make_repo(tmp_path, BASE, {SOURCE: source, SUITE: TESTS + NEW})
    code, out, _ = rebut(repo, "--base", "main", "--head", "head", "--sandbox", "none")
    assert (code, "parcel.py:2" in out, "[red]" in out, "\x1b" in out) == (1, True, True, False)
    assert "Sandbox: none" in out
    finding = next(word for word in out.split() if word.startswith("special-case-"))
    code, out, _ = rebut(repo, "--base", "main", "--head", "head", "--markdown", "--waive", finding)
    assert (code, out.splitlines()[0]) == (0, "## Verdict: proven")
    assert "\\| &lt;b&gt;@\u200ball" in out
    assert f"Waived by declaration, and not cleared by any run: {finding}" in out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "HEAD has no commit that main lacks"),
        (["--uncommitted"], "does not differ from main"),
        (["--uncommitted", "--head", "main"], "both name the change"),
        (["--base", "nowhere"], "no branch, tag or commit named 'nowhere'"),
        (["--evidence", "missing.json"], "Cannot read missing.json"),
        (["--evidence", __file__], "Invalid JSON"),
        (["--base", "main", "--markdown"], "both want standard output"),
    ],
)
def test_bad_input_exits_2_with_its_cause(rebut, tmp_path, words, cause):
    code, out, err = rebut(make_repo(tmp_path, BASE), "--json", *words)
    assert (code, cause in err, cause in json.loads(out)["error"]["cause"]) == (2, True, True)
