"""Whole runs of the bundled example, with the real programs in some of its roles."""

import subprocess

import pytest
import tomli_w

from tests.agents.dialects import agent_of, in_dialect
from tests.support.cli import EXAMPLE, Rebut, example_repo
from tests.support.models import KEY, HttpError, recorded

pytestmark = pytest.mark.agents

REPLIES = EXAMPLE / "replies.yaml"


@pytest.fixture
def run_example(tmp_path, server):
    """Sees that the change is proven and has its objection mended, and returns the run's charges."""

    def run(**settings):
        rebut, repo = Rebut(tmp_path / "rebut"), example_repo(tmp_path / "repo")
        rebut.config.write_text(tomli_w.dumps(settings))
        result = rebut.json("run", "--file", EXAMPLE / "issue.md", "--repo", repo)
        state = rebut.json("show", result["run"])
        assert (result["status"], state["evidence"]["verdict"]) == ("delivered", "proven")
        app = subprocess.check_output(["git", "show", f"{result['branch']}:bookshop/app.py"], cwd=repo, text=True)
        assert "if handler is catalogue.search and" in app
        kept = (path for path in rebut.home.rglob("*") if path.is_file())
        assert [path for path in kept if KEY.encode() in path.read_bytes()] == []
        return state["charges"]

    return run


@pytest.mark.parametrize("spec", ["claude-code", "codex", "opencode:openai/mock"])
def test_each_agent_plays_the_implementer_and_a_challenger(run_example, server, spec):
    server.script = in_dialect(recorded(REPLIES))

    charges = run_example(model=f"replay:{REPLIES}", models={"implementer": spec, "acceptance-reviewer": spec})

    own = [charge for charge in charges if charge["model"] == spec]
    assert sorted(charge["role"] for charge in own) == 2 * ["acceptance-reviewer"] + 2 * ["implementer"]
    usages = [charge["usage"] for charge in own]
    assert sum(usage["calls"] for usage in usages) == len(server.requests) == 10
    counted = sum(usage["inputTokens"] + usage["outputTokens"] for usage in usages)
    assert counted == sum(asked.charged for asked in server.requests)
    last = {(asked.role, asked.number): asked.last for asked in server.requests}
    assert "+class RateLimit:" in last["acceptance-reviewer", 2]
    assert "[200, 404, 404]" in last["acceptance-reviewer", 3]
    assert "\nOK" in last["implementer", 2]


def test_a_run_of_both_sdks_and_coding_agents_survives_an_outage(run_example, server):
    script, down = in_dialect(recorded(REPLIES)), []

    def until_the_outage(asked):
        if (asked.role, asked.number, asked.step) == ("implementer", 2, 2):
            down.append(asked)
        return HttpError(529, "Overloaded") if down and asked.wire == "anthropic" else script(asked)

    server.script = until_the_outage

    charges = run_example(
        model=["anthropic:mock", "openai:mock"],
        challenger_model="openai:mock",
        endpoints={"anthropic": {"retries": 1}},
        models={"implementer": ["claude-code", "codex"]},
    )

    def models(role):
        return [charge["model"] for charge in charges if charge["role"] == role]

    assert models("test-engineer") == ["anthropic:mock"]
    assert models("acceptance-reviewer") == ["openai:mock", "openai:mock"]
    assert models("implementer") == ["claude-code", "codex"]
    assert models("technical-writer") == ["openai:mock"]
    assert "was cut off" in next(asked.prompt for asked in server.requests if agent_of(asked) == "codex")
