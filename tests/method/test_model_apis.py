"""A whole debate through each API, on a server that enforces its provider's rules."""

import json

import pytest

from rebut_specialist.conversation import SHED
from rebut_specialist.models import APIS
from tests.support.cli import EXAMPLE, example_repo
from tests.support.models import HttpError, recorded, tool

CHAINS = {
    "chat": ["openai:deepseek-reasoner", "anthropic:claude-opus-5-6"],
    "messages": ["anthropic:claude-opus-5-6", "openai:gemini-3-pro"],
    "responses": ["openai:gpt-6.2-sol", "anthropic:claude-opus-5-6"],
}
PAGES = 6


@pytest.mark.parametrize("api", APIS)
async def test_a_debate_outgrows_its_context_and_changes_provider(rebut, api, monkeypatch):
    example_repo(rebut.repo)
    first, second = CHAINS[api]
    monkeypatch.setenv("REBUT_MODEL", json.dumps(CHAINS[api]))
    monkeypatch.setenv("REBUT_ENDPOINTS", json.dumps({first.partition(":")[0]: {"retries": 0}}))
    replies, rebut.models.context = recorded(EXAMPLE / "replies.yaml"), 16_000

    def script(asked):
        if (asked.role, asked.number) == ("implementer", 1):
            if asked.step <= PAGES:
                return tool("run", command="seq 100000 102000")
            asked.step -= PAGES
        if (asked.role, asked.number, asked.step) == ("implementer", 2, 2) and first.endswith(asked.model):
            return HttpError(529, "Overloaded")
        return replies(asked)

    rebut.models.script = script
    run = await rebut.run(issue=(EXAMPLE / "issue.md").read_text())

    assert (run.status, run.evidence.verdict) == ("delivered", "proven"), run.stop
    assert [charge.model for charge in run.charges if charge.role == "implementer"] == [first, second]
    answered = [asked for asked in rebut.models.requests if not asked.refusal and first.endswith(asked.model)]
    assert {(asked.api, asked.body["stream"]) for asked in answered} == {(api, True)}
    long_turn = [asked for asked in answered if (asked.role, asked.number) == ("implementer", 1)]
    assert SHED in long_turn[-1].prompt
    assert not [asked for asked in rebut.models.requests if "bound to" in (asked.refusal or "")]
    assert not run.usage.estimated
