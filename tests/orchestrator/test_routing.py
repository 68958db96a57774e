from collections import Counter

import pytest

from rebut_schemas.commands import Overrides
from rebut_schemas.run import Options
from rebut_schemas.workspace import ChangedFile
from tests.orchestrator.repository import verified
from tests.orchestrator.world import World, draft, run


def on_route(complexity, **spec):
    return run(draft_spec=lambda request: draft(request, complexity, **spec))


def test_a_trivial_issue_takes_eight_turns():
    assert len(on_route("trivial").turns()) == 8


@pytest.mark.parametrize(
    ("complexity", "challengers", "rounds"),
    [("trivial", 1, 1), ("simple", 2, 1), ("complex", 3, 1), ("critical", 3, 2)],
)
def test_a_clean_debate_grows_with_its_route(complexity, challengers, rounds):
    heard = Counter(request.role for request in on_route(complexity).asked("challenge-code"))

    assert (len(heard), set(heard.values())) == (challengers, {rounds})


@pytest.mark.parametrize(
    ("path", "complexity"),
    [
        ("src/auth/session.py", "critical"),
        ("src/LoginForm.tsx", "critical"),
        ("src/author.py", "trivial"),
        ("docs/security.md", "trivial"),
    ],
)
def test_sensitive_paths_set_a_floor(path, complexity):
    assert on_route("trivial", paths=[path]).state.complexity == complexity


@pytest.mark.parametrize("pattern", ["billing", "./billing/", "/billing/**", "billing\\tax", "billing/*.py"])
def test_the_operators_sensitive_paths_are_spelt_freely(pattern):
    def route_of(path):
        options = Options(sensitive_paths=[pattern])
        return run(options, draft_spec=lambda request: draft(request, "trivial", paths=[path])).state.complexity

    assert (route_of("billing/tax/vat.py"), route_of("shop/vat.py")) == ("critical", "trivial")


def test_a_large_diff_raises_the_route_and_says_why():
    changes = [ChangedFile(path="a.py", kind="source", status="modified", added=400)]
    world = run(verify_change=lambda request: verified(request, changes=changes))

    assert (world.state.complexity, "400 lines" in world.state.route_reasons[-1]) == ("complex", True)


def test_a_route_never_falls():
    world = run(
        draft_spec=lambda request: draft(request, "complex"), revise_spec=lambda request: draft(request, "trivial")
    )

    assert world.state.complexity == "complex"


def test_no_debate_drops_the_challengers_and_keeps_the_verifier():
    world = World().start(overrides=Overrides(debate=False)).settle()

    assert "challenger" not in {request.side for request in world.turns()}
    assert (world.state.status, len(world.asked("verify-change"))) == ("delivered", 1)
