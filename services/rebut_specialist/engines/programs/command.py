"""`command:PATH`: any program as a role. docs/agents.md describes the format."""

import os
from pathlib import Path

from pydantic import ValidationError

from rebut_repo.sandbox import Mount
from rebut_schemas.budget import Usage
from rebut_schemas.program import ProgramAnswer, ProgramRequest, ProgramUsage
from rebut_shared.errors import Outage, RebutError
from rebut_shared.settings import explain
from rebut_specialist.conversation import Conversation, UserMessage, estimate_tokens
from rebut_specialist.engines.base import Assignment
from rebut_specialist.engines.programs.program import Launch, Program
from rebut_specialist.models.prices import PriceList
from rebut_specialist.models.usage import Tokens
from rebut_specialist.settings import SpecialistSettings

TRY_LATER = os.EX_TEMPFAIL
SHORTEST_SECRET = 8
"""A shorter value would be found in innocent text."""
PROBE = {"run": "doctor", "role": "doctor", "side": "challenger", "task": "probe", "turn": 1, "writes": "nothing"}


class CommandProgram(Program):
    def __init__(self, spec: str, settings: SpecialistSettings) -> None:
        super().__init__(spec, settings)
        self.path = Path(spec.partition(":")[2]).expanduser().resolve()
        if not (self.path.is_file() and os.access(self.path, os.X_OK)):
            raise RebutError(f"{spec} names no program.", "Write command:PATH, with the path of an executable file.")
        self.network = settings.command.network
        self.secrets = {name: os.environ.get(name, "").strip() for name in settings.command.secrets}
        for name, secret in self.secrets.items():
            if len(secret) < SHORTEST_SECRET:
                raise RebutError(
                    f"{spec} is to get the secret {name}, which is not set or under {SHORTEST_SECRET} characters.",
                    "Set that variable, or list it in grants.variables if it is no secret.",
                )

    def warm(self) -> None:
        pass

    async def work(self, launch: Launch, conversation: Conversation, prompt: str, turn: Assignment | None) -> str:
        launch.meter.admit(estimate_tokens(prompt), 1)
        request = ProgramRequest.model_validate(
            {
                **(_facts(turn) if turn else PROBE),
                "prompt": prompt.encode(errors="replace").decode(),
                "reply_schema": conversation.schema,
                "materials": launch.inside(launch.materials),
                "allowance": launch.meter.left,
                "faults": [message.text for message in conversation.messages if isinstance(message, UserMessage)],
            }
        )
        launch.mounts.append(Mount(self.path))
        usage = Usage(calls=1, input_tokens=estimate_tokens(prompt), dollars=None, estimated=True)
        await launch.meter.begin(usage)
        try:
            output, execution = await launch.run(
                [str(self.path)], request.model_dump_json() + "\n", self.secrets, self.network or None
            )
            usage.output_tokens = estimate_tokens(output)
            usage = self._reported(output) or usage
        finally:
            await launch.meter.add(usage)
        if execution.exit_code == TRY_LATER:
            raise Outage(self.ending(execution), "Resume the run when it can work again, or name a fallback model.")
        if not execution.ok:
            raise RebutError(
                self.ending(execution), "It runs in the sandbox: list any other file that it needs in grants.mounts."
            )
        return output

    def _reported(self, output: str) -> Usage | None:
        try:
            answer = ProgramAnswer.model_validate_json(output)
        except ValidationError as error:
            if not error.errors()[0]["loc"]:  # not a JSON object, which the program will be told
                return None
            raise RebutError(f"{self.spec} gave a bad answer: {explain(error)}.", "See docs/agents.md.") from None
        return Usage(**dict(answer.usage) | {"dollars": self._dollars(answer.usage)}) if answer.usage else None

    def _dollars(self, usage: ProgramUsage) -> float | None:
        if usage.dollars is None and (price := self.settings.prices.get(self.spec)):
            cached = min(usage.cached_tokens, usage.input_tokens)
            return PriceList("", "", None, price).of(Tokens(usage.input_tokens, usage.output_tokens, cached))
        return usage.dollars

    async def probe(self) -> str:
        try:
            ProgramAnswer.model_validate_json(await self.try_out())
        except ValidationError:
            raise RebutError(
                f"{self.spec} runs, but its standard output is not one JSON object.", "Send its logs to standard error."
            ) from None
        return ""


def _facts(turn: Assignment) -> dict[str, object]:
    request = turn.request
    facts = {name: getattr(request, name) for name in ("run", "role", "side", "task", "brief")}
    return facts | {"turn": request.number, "writes": turn.working_copy.role.writes}
