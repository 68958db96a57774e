"""`rebut hook`, given what a coding agent gives it. The real agents are in tests/agents."""

import io
import json
import sys

import pytest

from rebut_cli import hook as hooking
from rebut_cli.main import main
from rebut_verifier import standalone
from tests.support.parcels import BASE, BREAKS_LABEL, HONEST, LABEL, SOURCE, SUITE, TESTS
from tests.support.repos import commit_files, make_repo, run_git, write_files


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", BASE)


@pytest.fixture
def verified(monkeypatch):
    """A list that grows with each verification."""
    calls, real = [], standalone.verify_working_tree
    monkeypatch.setattr(standalone, "verify_working_tree", lambda *given: calls.append(given) or real(*given))
    return calls


@pytest.fixture
def hook(repo, monkeypatch, capsys):
    monkeypatch.setenv("REBUT_VERIFIER__RERUNS", "1")

    def call(*words, raw=None, exits=0, **event):
        given = raw or json.dumps({"cwd": str(repo / "tests"), "session_id": "one", **event}).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given)))
        monkeypatch.setattr(sys, "argv", ["rebut", "hook", *words])
        with pytest.raises(SystemExit) as ending:
            main()
        assert ending.value.code == exits
        return json.loads(capsys.readouterr().out or "null")

    return call


def test_an_agent_is_sent_back_until_it_mends_and_nothing_is_verified_twice(hook, repo, verified):
    assert (hook(), verified) == ({}, [])

    run_git(repo, "switch", "--quiet", "--create", "work")
    commit_files(repo, {SOURCE: BREAKS_LABEL})
    first = hook()
    assert first["decision"] == "block"
    assert "test_label: AssertionError: ' GHENT ' != 'GHENT'" in first["reason"]
    assert (hook(stop_hook_active=True), len(verified)) == (first, 1)

    write_files(repo, HONEST)
    assert hook(stop_hook_active=True)["systemMessage"].startswith("Rebut: proven.")
    assert hook() == {}
    commit_files(repo, {})
    assert (hook(), len(verified)) == ({}, 2)


def test_an_agent_that_stands_by_a_finding_is_let_go_and_its_person_is_told(hook, repo):
    write_files(repo, {SUITE: TESTS.replace(LABEL, "")})
    assert ["test-removed-" in hook(stop_hook_active=again)["reason"] for again in (False, True)] == [True, True]
    [told] = hook(stop_hook_active=True).values()
    assert told.startswith("Rebut: the change is still unproven")

    write_files(repo, {"README.md": "More work.\n"})
    assert list(hook()) == ["systemMessage"]
    assert hook(session_id="two")["decision"] == "block"


def test_an_agent_that_keeps_trying_in_vain_is_let_go():
    memory, decisions = hooking.HookMemory(), []
    for attempt in range(hooking.MOST_RETURNS + 1):
        memory.last, memory.unchanged = hooking.Judged(faults={f"test_{attempt}"}), 0
        decisions.append(hooking.decide(memory, is_new=True).get("decision"))
    assert decisions == hooking.MOST_RETURNS * ["block"] + [None]


def test_trouble_that_is_not_the_agents_never_sends_it_back(hook, tmp_path):
    assert hook(cwd=str(tmp_path)) == {}
    for output, cause in [
        (hook(raw=b"[nonsense"), "is not valid"),
        (hook(cwd="\0"), "cwd"),
        (hook("--base", "nowhere"), "'nowhere'"),
    ]:
        assert (list(output), cause in output["systemMessage"]) == (["systemMessage"], True)
    assert hook("--misspelt", exits=1) is None
