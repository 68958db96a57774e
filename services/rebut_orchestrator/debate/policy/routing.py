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
