"""A coding agent as a role. It gets a token for the relay in place of a key, and needs no network."""

import asyncio
import json
import re
import shutil
import socket
import sys
import tempfile
from abc import abstractmethod
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from rebut_repo.sandbox import Mount
from rebut_repo.sandbox.toolchains import installation
from rebut_shared.errors import RebutError
from rebut_specialist.conversation import Conversation, Schema
from rebut_specialist.engines.base import Assignment, pricing_note
from rebut_specialist.engines.programs.program import WORD, Launch, Program
from rebut_specialist.models.connection import Connection
from rebut_specialist.models.prices import PriceList
from rebut_specialist.models.provider import Provider
from rebut_specialist.settings import Endpoint, SpecialistSettings

Result = TypeVar("Result")

BRIDGE = Path(__file__).with_name("bridge.py")
PYTHON = Path(sys.base_prefix, "bin", "python{}.{}".format(*sys.version_info))
"""Rebut's own interpreter is among the sandbox's toolchains."""
SHORTEST_KEY = 16
"""A local server's stand-in for a key is shorter, and may be an ordinary word."""


@dataclass(frozen=True)
class Start:
    """What a program is started with."""

    launch: Launch
    url: str
    token: str
    schema: Schema

    def file(self, name: str, content: str = "") -> str:
        """Writes a file in the program's own folder, and returns the program's name for it."""
        (self.launch.state / name).write_text(content, "utf-8")
        return self.folder(name)

    def folder(self, name: str = ".") -> str:
        return self.launch.inside(self.launch.state / name)


class CodingAgent(Program):
    program: str
    package: str
    """On npm."""
    seen = "the calls that its model asked for and which files changed, but not what really ran or what that printed"

    def __init__(self, spec: str, settings: SpecialistSettings) -> None:
        super().__init__(spec, settings)
        name, _, self.model = spec.partition(":")
        if not (found := shutil.which(self.program)):
            raise RebutError(f"{spec} needs `{self.program}` on the PATH.", f"Run `npm install -g {self.package}`.")
        self.path = Path(found).resolve()
        server, own = self.server(), settings.endpoints.get(name, Endpoint())
        server = own.engine or server
        shared = settings.endpoints.get(server, Endpoint())
        if own.base_url:  # a server of its own, which is not sent the provider's key
            server, shared = name, Endpoint.model_validate({"engine": shared.engine or server})
        self.provider = Provider.find(spec, server, shared.model_copy(update=own.model_dump(exclude_unset=True)))
        if len(self.provider.key) >= SHORTEST_KEY:  # with no sandbox, the agent could find it
            self.secrets = {self.provider.key_variable: self.provider.key}
        self.connection, self.prices = Connection(self.provider), cache(self._prices)
        self.last_model = self.model
        """The one that the program asked for, which it may have picked itself."""

    @abstractmethod
    def server(self) -> str:
        """The name of the endpoint that serves its model."""

    @abstractmethod
    def command(self, start: Start) -> tuple[list[str], dict[str, str]]:
        """Its arguments and variables. The prompt comes on standard input. It must load no repository's settings."""

    @abstractmethod
    def read(self, events: list[dict[str, Any]]) -> tuple[str, str]:
        """From the JSON lines of its output: its reply, and its complaint if it has one."""

    def _prices(self, model: str) -> PriceList:
        provider = self.provider
        return PriceList(provider.platform.seller, model, provider.base_url, self.settings.prices.get(self.spec))

    def warm(self) -> None:
        self.prices(self.model).most(1, 1)
        with suppress(RebutError):  # the first call will report it
            self.connection.load(self.provider.api(self.model).sdk)

    async def work(self, launch: Launch, conversation: Conversation, prompt: str, turn: Assignment | None) -> str:
        from rebut_specialist.engines.programs.relay import Relay

        relay, port = Relay(self.connection, launch.meter, self.prices), _free_port()
        if turn:
            relay.effort, relay.patient = turn.effort, turn.last_resort
            relay.on_call = lambda call: turn.toolbox.diary.note(call.name, call.arguments, self.redact)
        arguments, env = self.command(Start(launch, f"http://127.0.0.1:{port}", relay.token, conversation.schema))
        launch.mounts.append(Mount(_installed_in(self.path)))
        with tempfile.TemporaryDirectory() as short:  # a socket's path has at most 107 bytes
            path = Path(short, "relay")
            words = [str(PYTHON), "-IS", launch.share(BRIDGE), str(port), launch.share(path), str(self.path)]
            async with relay.listening(path):
                output, execution = await _unless(relay.stop, launch.run([*words, *arguments], prompt, env))
        self.last_model = relay.model
        reply, complaint = self.read(list(_events(output)))
        if execution.ok and (reply or not complaint):
            return _object_in(reply)
        raise relay.fault or RebutError(
            self.ending(execution, complaint), "`rebut doctor` tries it. docs/agents.md names the tested versions."
        )

    async def probe(self) -> str:
        if WORD not in await self.try_out():
            raise RebutError(f"{self.spec} answers, but did not read a file.", "Name a model that supports tools.")
        return pricing_note(self.spec, self.prices(self.last_model))


async def _unless(stop: asyncio.Future[Exception], run: Awaitable[Result]) -> Result:
    running: asyncio.Future[Any] = asyncio.ensure_future(run)
    try:
        await asyncio.wait([stop, running], return_when=asyncio.FIRST_COMPLETED)
    finally:
        running.cancel()
        await asyncio.wait([running])
    if stop.done():
        raise stop.result()
    result: Result = running.result()
    return result


def _free_port() -> int:
    """It matters only where the sandbox shares this machine's loopback."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _installed_in(program: Path) -> Path:
    """An npm package finds its binary in another package, which may lie beside it."""
    modules = [folder for folder in program.parents if folder.name == "node_modules"]
    whole = modules[-1] if modules else installation(program, Path.home())
    return program if Path.home().is_relative_to(whole) or whole == Path(tempfile.gettempdir()) else whole


def _events(output: str) -> Iterator[dict[str, Any]]:
    for line in output.split("\n"):
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(line), dict):
                yield event


def _object_in(reply: str) -> str:
    """Agents are taught to introduce their answers, and asking again would repeat all their reading."""
    if opening := re.search(r"^\{", reply, re.MULTILINE):
        with suppress(ValueError, RecursionError):
            return reply[opening.start() : json.JSONDecoder().raw_decode(reply, opening.start())[1]]
    return reply
