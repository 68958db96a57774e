"""Draws the diagrams of how-it-works.md from the orchestrator's tables. Run it with `make schemas`."""

import re
from collections.abc import Iterator
from pathlib import Path

from rebut_orchestrator.debate import ledger, transitions
from rebut_orchestrator.debate.machine import RULES

PAGE = Path(__file__).with_name("how-it-works.md")
HUBS = {"spec": transitions.NEXT_IN_SPEC, "build": transitions.NEXT_IN_BUILD, "delivery": transitions.NEXT_IN_DELIVERY}


def stages() -> Iterator[str]:
    """Stages that share their successors point to one node, which stands for whatever their phase still owes."""
    yield "flowchart TD"
    for phase, hub in HUBS.items():
        own = [stage for stage in transitions.Stage if RULES[stage].phase == phase]
        yield f"  subgraph {phase.title()}"
        yield f"    {phase}{{what is owed}}; {'; '.join(own)}"
        yield "  end"
        for stage in own:
            successors = transitions.SUCCESSORS[stage]
            if hub <= successors:
                yield f"  {phase} <--> {stage}" if stage in hub else f"  {stage} --> {phase}"
                successors = successors - hub
            elif stage in hub:
                yield f"  {phase} --> {stage}"
            yield from (f"  {stage} --> {following}" for following in sorted(successors - {stage}))
        yield from (f"  {phase} --> {stage}" for stage in sorted(hub - set(own)))


def objections() -> Iterator[str]:
    yield "stateDiagram-v2"
    yield "  [*] --> raised: by a role"
    yield "  [*] --> contested: by code"
    for status, moves in ledger.MOVES.items():
        for following in dict.fromkeys(moves.values()):
            causes = ", ".join(cause for cause, target in moves.items() if target == following)
            if following != status:
                yield f"  {status} --> {following}: {causes}"


DIAGRAMS = {"stages": stages, "objections": objections}


def page() -> str:
    def draw(block: re.Match[str]) -> str:
        return block[1] + "".join(f"{line}\n" for line in DIAGRAMS[block[2]]())

    return re.sub(r"(<!-- make schemas: (\w+) -->\n```mermaid\n)[^`]*", draw, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
