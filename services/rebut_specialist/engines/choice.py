"""Turns a model SPEC into an engine, and finds the engines for a role."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterable

from rebut_schemas.base import Phase, Side
from rebut_shared.errors import RebutError
from rebut_shared.keys import closest
from rebut_shared.settings import operator_file
from rebut_specialist.conversation import ModelMessage
from rebut_specialist.engines.base import Assignment, Engine
from rebut_specialist.engines.hosted import Hosted
from rebut_specialist.engines.programs.agent import CodingAgent
from rebut_specialist.engines.programs.claude_code import ClaudeCode
from rebut_specialist.engines.programs.codex import Codex
from rebut_specialist.engines.programs.command import CommandProgram
from rebut_specialist.engines.programs.opencode import OpenCode
from rebut_specialist.engines.replay import Replay
from rebut_specialist.models.platforms import PLATFORMS
from rebut_specialist.roles import built_in_roles
from rebut_specialist.settings import SpecialistSettings

ENGINES: dict[str, Callable[[str, SpecialistSettings], Engine]] = {
    **dict.fromkeys(PLATFORMS, Hosted),
    "claude-code": ClaudeCode,
    "codex": Codex,
    "opencode": OpenCode,
    "command": CommandProgram,
    "replay": Replay,
}
"""By what stands before a SPEC's colon."""


class Engines:
    def __init__(self, settings: SpecialistSettings) -> None:
        self.settings = settings
        self._built: dict[str, Engine] = {}
        self._slots = {
            name: asyncio.Semaphore(endpoint.concurrency)
            for name, endpoint in settings.endpoints.items()
            if endpoint.concurrency
        }

    def __getitem__(self, spec: str) -> Engine:
        if spec not in self._built:
            name = spec.partition(":")[0]
            endpoint = self.settings.endpoints.get(name)
            build = ENGINES.get(name) or ENGINES.get((endpoint and endpoint.engine) or "")
            if build is None:
                raise RebutError(
                    f"The model {spec!r} names no engine.",
                    f"Write ENGINE:MODEL, with one of {', '.join(ENGINES)}, or an endpoint that has an `engine`.",
                )
            self._built[spec] = build(spec, self.settings)
        return self._built[spec]

    def chain(self, role: str, side: Side, phase: Phase) -> list[str]:
        if specs := self.settings.chain(role, side, phase):
            return specs
        raise RebutError(
            f"No model is named{f' for {role}' if self.settings.models else ''}, and Rebut never picks one.",
            f"Pass --model anthropic:MODEL or openai:MODEL, set REBUT_MODEL, or set `model` in {operator_file()}.",
        )

    async def answer(self, spec: str, assignment: Assignment) -> ModelMessage:
        engine = self[spec]
        shared = self._slots.get(engine.provider.name) if isinstance(engine, CodingAgent) else None
        async with self._slots.get(spec.partition(":")[0]) or shared or contextlib.nullcontext():
            return await engine.answer(assignment)

    def of_roles(self, roles: Iterable[str] | None) -> dict[str, Engine]:
        known = built_in_roles()
        seats = [known[name] for name in (known if roles is None else roles) if name in known]
        specs = [spec for role in seats for phase in role.phases for spec in self.chain(role.name, role.side, phase)]
        if roles is None:  # a repository's own roles may have models too
            for chain in self.settings.models.values():
                specs += [chain] if isinstance(chain, str) else chain
        return {spec: self[spec] for spec in specs}


def check_models(settings: SpecialistSettings, roles: Iterable[str] | None = None) -> dict[str, Engine]:
    """The engines that these roles (by default, all) may use, by SPEC. No SDK is imported and no model is called.

    Raises RebutError where no model is named, an engine is unknown or a key is missing.
    """
    for name, endpoint in settings.endpoints.items():
        if name not in ENGINES and not endpoint.engine:
            advice = f"Did you mean [endpoints.{meant}]? If not, give" if (meant := closest(name, ENGINES)) else "Give"
            raise RebutError(
                f"[endpoints.{name}] names no engine, so nothing would use it.", f"{advice} it an `engine`."
            )
    return Engines(settings).of_roles(roles)


def warm(engines: dict[str, Engine]) -> None:
    """Imports the SDKs in the background, while the repository is being set up."""
    for engine in engines.values():
        threading.Thread(target=engine.warm, daemon=True).start()
