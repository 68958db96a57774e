from dataclasses import replace

import pytest

from docs import diagrams
from rebut_orchestrator.debate.machine import RULES
from rebut_orchestrator.debate.transitions import SUCCESSORS, IllegalMove, Stage
from tests.orchestrator.world import run


def test_every_stage_has_a_rule_and_can_be_reached():
    reached = {Stage.SNAPSHOT}
    for _ in Stage:
        reached = reached.union(*(SUCCESSORS[stage] for stage in reached))

    assert reached == set(RULES) == set(Stage)


def test_a_rule_that_skips_to_delivery_raises(monkeypatch):
    monkeypatch.setitem(RULES, Stage.IMPLEMENT, replace(RULES[Stage.IMPLEMENT], then=lambda _: Stage.DELIVER))

    with pytest.raises(IllegalMove, match="deliver may not follow implement"):
        run()


def test_the_manuals_diagrams_are_those_of_the_tables():
    text = diagrams.PAGE.read_text()

    assert text == diagrams.page(), "Run `make schemas`."
    assert all(f"<!-- make schemas: {name} -->\n```mermaid" in text for name in diagrams.DIAGRAMS)
