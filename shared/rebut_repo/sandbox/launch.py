"""Runs a command through the launcher, and serves the ports that it opens inside the sandbox.

Their sockets belong to the sandbox's network and are held out here, so that no other way leads out of it.
"""

import asyncio
import json
import socket
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from rebut_repo.sandbox.addresses import Address
from rebut_repo.sandbox.process import Execution, Limits, Process, Variables
from rebut_shared.errors import RebutError

LAUNCHER = Path(__file__).with_name("launcher.py")
PYTHON = Path(sys.base_prefix, "bin", f"python{sys.version_info.major}.{sys.version_info.minor}")
START_SECONDS = 60
MOST_CONNECTIONS = 256
"""At a time, for one command. More wait their turn."""
MOST_LISTENERS = 250
CHUNK_BYTES = 64 * 1024

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Forward(NamedTuple):
    inside: Address
    serve: Callable[[Stream], Awaitable[None]]

    @classmethod
    def to(cls, outside: Address) -> Self:
        """The address, at the same port of the sandbox's loopback interface."""
        host = outside.host if outside.is_loopback and outside.host.startswith("127.") else "127.0.0.1"
        return cls(Address(host, outside.port), partial(relay, outside))


class Daemon(NamedTuple):
    """A service, as the launcher starts it. In its commands `{data}` is a new, empty folder."""

    name: str
    command: str
    ready: str
    """A command that must pass, where an open port does not show that the service is ready."""
    port: int
    timeout: float
    directory: str
    shell: str


class ServiceFailed(RebutError):
    def __init__(self, name: str, what: str, remedy: str = "") -> None:
        mend = f"Mend [services.{name}] in rebut.toml. If its program lies outside /usr, list it in grants.mounts."
        super().__init__(f"The service {name} {what}", remedy or mend)


class Launcher(NamedTuple):
    forwards: Sequence[Forward]
    daemons: Sequence[Daemon]
    script: Path
    """LAUNCHER, as the sandbox shows it."""

    async def execute(
        self, before: list[str], words: list[str], env: Variables, stdin: bytes | None, timeout: float, limits: Limits
    ) -> Execution:
        """`before` makes the sandbox. The time of the command's `words` counts from when the services are ready."""
        plan = json.dumps([[each.inside for each in self.forwards], [each._asdict() for each in self.daemons]])
        async with AsyncExitStack() as stack:
            channel, theirs = socket.socketpair()
            stack.enter_context(channel).setblocking(False)
            with theirs:
                argv = [*before, str(PYTHON), "-I", "-S", str(self.script), str(theirs.fileno()), plan, *words]
                process = await Process.start(argv, Path("/"), env, stdin is not None, [theirs.fileno()])
            stack.push_async_callback(process.kill)
            line = b""
            with suppress(TimeoutError):
                async with asyncio.timeout(START_SECONDS + sum(daemon.timeout for daemon in self.daemons)):
                    await self._serve(await receive_listeners(channel), stack)
                    line = await read_line(channel)
            if stdin is not None and process.is_alive:
                process.tell(stdin)
            process.restart_clock()
            done = await process.finish(timeout if line == b"\n" else 1, limits)
        if line.strip():
            raise ServiceFailed(*json.loads(line))
        if not line:
            raise LaunchFailed(f"The sandbox could not open its ports or start its services:\n{done.tail()}\n")
        return done

    async def _serve(self, listeners: list[socket.socket], stack: AsyncExitStack) -> None:
        by_port, room = {each.inside.port: each for each in self.forwards}, asyncio.Semaphore(MOST_CONNECTIONS)
        tasks: set[asyncio.Task[None]] = set()

        async def visit(forward: Forward, connection: socket.socket) -> None:
            with suppress(OSError):
                stream = await asyncio.open_connection(sock=connection)
                try:
                    await forward.serve(stream)
                finally:
                    stream[1].close()

        async def accept(listener: socket.socket) -> None:
            while True:
                with suppress(ConnectionError):
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                    await room.acquire()
                    tasks.add(task := asyncio.create_task(visit(by_port[listener.getsockname()[1]], connection)))
                    task.add_done_callback(tasks.discard)
                    task.add_done_callback(lambda _: room.release())

        async def end() -> None:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        for listener in listeners:
            stack.enter_context(listener).setblocking(False)
            tasks.add(asyncio.create_task(accept(listener)))
        stack.push_async_callback(end)


class LaunchFailed(RebutError):
    """The launcher never said whether it had started."""


async def receive_listeners(channel: socket.socket) -> list[socket.socket]:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel)
    listeners = [socket.socket(fileno=each) for each in socket.recv_fds(channel, 1, MOST_LISTENERS)[1]]
    for listener in listeners:
        listener.set_inheritable(False)
    return listeners


async def read_line(channel: socket.socket) -> bytes:
    line = b""
    while not line.endswith(b"\n") and (more := await asyncio.get_running_loop().sock_recv(channel, CHUNK_BYTES)):
        line += more
    return line


async def relay(address: Address, client: Stream) -> None:
    await splice(client, await asyncio.open_connection(*address))


async def splice(client: Stream, server: Stream) -> None:
    """Copies bytes both ways until the server has no more to say, and closes the connection to it."""
    sending = asyncio.create_task(copy(client[0], server[1]))
    try:
        await copy(server[0], client[1])
    finally:
        sending.cancel()
        server[1].close()


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(CHUNK_BYTES):
            writer.write(data)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
            return
    writer.close()
