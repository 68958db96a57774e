"""Complexity routing: how much debate a change gets. Rules set a floor, and a route never falls."""

import re
from collections.abc import Iterable
from fnmatch import fnmatch

from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep
from rebut_schemas.base import Complexity, Phase
from rebut_schemas.events import Routed
from rebut_schemas.run import Seat
from rebut_schemas.workspace import ChangedFile
from rebut_shared.path_patterns import PathPatterns
from rebut_shared.wording import count

ROUNDS: dict[Complexity, int] = {"trivial": 1, "simple": 1, "complex": 3, "critical": 4}
"""The most rounds in a phase, from the lightest route to the heaviest."""

RECHECKS = 2
"""How many rounds Build may take beyond those, for no other purpose than to challenge mends."""

SIZES: list[tuple[Complexity, int, int]] = [("complex", 300, 10), ("simple", 20, 2)]
"""A route, and how many lines or files of source a change must exceed to need it."""

SENSITIVE = {
    *("auth", "authn", "authz", "authentication", "authorization", "authorisation", "oauth", "oidc", "saml", "sso"),
    *("login", "password", "passwords", "credential", "credentials", "secret", "secrets", "jwt", "csrf"),
    *("crypto", "cryptography", "security", "permission", "permissions", "acl", "rbac", "payment", "payments"),
}
"""Words that make a path security-sensitive."""


def rank(complexity: Complexity | None) -> int:
    return list(ROUNDS).index(complexity) if complexity else -1


def is_light(state: State) -> bool:
    return rank(state.complexity) <= rank("simple")


def route(step: PendingStep, complexity: Complexity, reason: str) -> None:
    if rank(complexity) > rank(step.state.complexity):
        step.emit(Routed(complexity=complexity, reason=reason))


def floor_by_paths(step: PendingStep, paths: Iterable[str]) -> None:
    globs = step.state.options.sensitive_paths
    listed = PathPatterns(globs, wary=True)
    for path in paths:
        words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path)}
        built_in = words & SENSITIVE and not path.endswith((".md", ".rst", ".txt"))
        if built_in or listed.match(path) or any(fnmatch(path, glob) for glob in globs):
            route(step, "critical", f"{path} is security-sensitive.")


def floor_by_diff(step: PendingStep, changes: list[ChangedFile]) -> None:
    floor_by_paths(step, (change.path for change in changes if change.kind != "test"))
    source = [change for change in changes if change.kind == "source"]
    lines = sum(change.added + change.removed for change in source)
    for complexity, most_lines, most_files in SIZES:
        if lines > most_lines or len(source) > most_files:
            route(step, complexity, f"The change touches {count(lines, 'line')} of source in {count(source, 'file')}.")


def raise_for_more_rounds(step: PendingStep, reason: str) -> None:
    state = step.state
    if higher := [complexity for complexity, rounds in ROUNDS.items() if rounds > rounds_taken(state, state.phase)]:
        route(step, higher[0], reason)


def challengers(state: State, phase: Phase) -> list[Seat]:
    if not state.options.debate:
        return []
    return [seat for seat in state.seats if seat.phase == phase and rank(seat.joins) <= rank(state.complexity)]


def test_reviewers(state: State) -> list[Seat]:
    return [seat for seat in challengers(state, "build") if seat.reviews_tests]


def sitting_out_tests(state: State) -> list[str]:
    """On the simple route, tests with no code yet are left to those who do not look at code."""
    seats = test_reviewers(state)
    idle = [seat.role for seat in seats if seat.focus == "code"]
    return idle if state.complexity == "simple" and len(idle) < len(seats) and not _has_weakening(state) else []


def sitting_out_round(state: State, phase: Phase) -> list[str]:
    """The Challengers with nothing to look at. All attend on the critical route, and when a redesign is asked for."""
    seats = challengers(state, phase)
    if state.complexity == "critical" or state.history or _has_weakening(state):
        return []
    if rounds_taken(state, phase):
        latest = [
            entry for entry in state.objections if (entry.phase, entry.round) == (phase, rounds_taken(state, phase))
        ]
        wanted = {entry.role for entry in latest if entry.status != "dismissed"}
        wanted |= {entry.role for entry in state.objections if entry.id in state.unseen_mends}
        wanted |= {seat.role for seat in seats if seat.focus == "code" and state.unseen_mends}
        idle = [seat.role for seat in seats if seat.role not in wanted and seat.role in state.had_seat]
    elif state.complexity == "simple" and state.tests_reviewed and not state.reopened and not _has_gaps(state):
        idle = [seat.role for seat in seats if seat.focus == "tests"]
    else:
        idle = []
    return idle if len(idle) < len(seats) else []


def _has_weakening(state: State) -> bool:
    return any(entry.weakening for entry in state.having("contested"))


def _has_gaps(state: State) -> bool:
    """Whether the verifier found something that the tests miss, or could not tell."""
    evidence = state.evidence
    return not evidence or bool(evidence.survivors) or not evidence.mutants_tried


def wants_recheck(state: State) -> bool:
    """Whether code that was written to mend an objection is yet to be challenged, and still may be."""
    is_affordable = rounds_taken(state, "build") < ROUNDS[state.complexity or "trivial"] + RECHECKS
    return bool(state.unseen_mends and challengers(state, "build")) and is_affordable


def rounds_taken(state: State, phase: Phase) -> int:
    return len(state.rounds.get(phase, []))


def has_round_left(state: State, phase: Phase) -> bool:
    return rounds_taken(state, phase) < ROUNDS[state.complexity or "trivial"]


def wants_round(state: State, phase: Phase) -> bool:
    """Whether a round is due: the last one found something, or it was the first clean one of critical work."""
    if not challengers(state, phase) or not has_round_left(state, phase):
        return False
    rounds = state.rounds.get(phase, [])
    return not rounds or rounds[-1] or (state.complexity == "critical" and rounds.count(False) == 1)
