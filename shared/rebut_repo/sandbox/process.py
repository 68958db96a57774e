"""Runs one process tree within limits on time, memory, disk and output, and leaves nothing of it."""

import asyncio
import os
import re
import secrets
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from rebut_repo.sandbox.disk_limit import DiskLimit
from rebut_shared.masking import mask_bytes

Variables = Mapping[str, str]
KEPT_BYTES = 512 * 1024
"""Of the output's start, and again of its end."""
MOST_PROCESSES = 2048
WATCH_SECONDS = 0.2
EXIT_CODE = re.compile(rb"\d{3}")
RESIDENT = re.compile(rb"^Rss(?:Anon|Shmem):\s+(\d+) kB", re.MULTILINE)
# `kill -1` reaches every process in sight, so the loop runs only as the first child of a new process namespace.
SHELL_LOOP = r"""
[ $$ = 2 ] || exit 1
while IFS= read -r -d '' mark && IFS= read -r -d '' command; do
  (cd "$PWD" && exec "$BASH" -c "$command") </dev/null 2>&1
  status=$?
  kill -9 -1
  printf '%s%03d' "$mark" "$status"
done 2>/dev/null
"""


class Limits(NamedTuple):
    memory_mb: int
    disk: DiskLimit | None = None


@dataclass(frozen=True)
class Execution:
    exit_code: int
    unmasked: bytes
    """Standard output and error as they came. Of a long one, the start and the end. It is never stored or shown."""
    timed_out: bool
    seconds: float
    overflow: str = ""
    """The limit on disk at which it was stopped, if it was."""

    @cached_property
    def output(self) -> bytes:
        return mask_bytes(self.unmasked)

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    def tail(self, characters: int = 2000) -> str:
        return self.output.decode(errors="replace").strip()[-characters:]


class Process(asyncio.SubprocessProtocol):
    """Its job is done when it exits or, if it was given a mark, when it prints that and a three-digit exit code."""

    transport: asyncio.SubprocessTransport

    def __init__(self) -> None:
        self._exited, self._drained = asyncio.Event(), asyncio.Event()
        self._begin(b"")

    def _begin(self, mark: bytes) -> None:
        self._output, self._left_out = bytearray(), 0
        self._mark, self._done, self._started = mark, asyncio.Event(), time.monotonic()
        self._marked_code: int | None = None

    @classmethod
    async def start(
        cls, argv: Sequence[str], cwd: Path, env: Variables, listens: bool, fds: Sequence[int] = ()
    ) -> Self:
        stdin = asyncio.subprocess.PIPE if listens else asyncio.subprocess.DEVNULL
        transport, process = await asyncio.get_running_loop().subprocess_exec(
            cls,
            *argv,
            cwd=cwd,
            env=env,
            stdin=stdin,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
            pass_fds=fds,
        )
        process.transport = transport
        return process

    @property
    def is_alive(self) -> bool:
        return not self._exited.is_set()

    def restart_clock(self) -> None:
        self._started = time.monotonic()

    def tell(self, data: bytes, mark: bytes = b"") -> None:
        """Without a mark, that is all of its input. With one, it is the next job."""
        pipe = self.transport.get_pipe_transport(0)
        assert isinstance(pipe, asyncio.WriteTransport)
        if self._mark:
            self._begin(mark)
        self._mark = mark
        pipe.write(data)
        if not mark:
            pipe.close()

    async def finish(self, timeout: float, limits: Limits) -> Execution:
        """Waits for the job. Unless that ends in the mark, nothing of the process is left."""
        excess, timed_out = "", False
        try:
            while not (excess or timed_out):
                left = self._started + timeout - time.monotonic()
                if await happens(self._done, min(left, WATCH_SECONDS)):
                    excess = await limits.disk.excess() if limits.disk else ""
                    break
                timed_out = left <= WATCH_SECONDS
                excess = await find_excess(self.transport.get_pid(), limits)
        finally:
            if self._marked_code is None:
                await self.kill()
        code = (self.transport.get_returncode() or 0) if self._marked_code is None else self._marked_code
        if self._left_out:
            self._output[KEPT_BYTES:KEPT_BYTES] = f"\n[{self._left_out} bytes left out]\n".encode()
        if excess:
            code = -signal.SIGKILL  # even if it got to its end first
            self._output += f"\n[Stopped: {excess}]\n".encode()
        elif code and limits.disk:
            limits.disk.excuse(bytes(self._output))
        seconds, overflow = time.monotonic() - self._started, limits.disk.overflow if limits.disk else ""
        return Execution(128 - code if code < 0 else code, bytes(self._output), timed_out, seconds, overflow)

    async def kill(self) -> None:
        if self.transport.is_closing():
            return
        if self.is_alive or not self._mark:  # one that died between jobs may have lost its id to another
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.transport.get_pid(), signal.SIGKILL)
        await self._exited.wait()
        # Without a sandbox, a child that left the group may hold the pipe open for ever.
        await happens(self._drained, 1)
        self.transport.close()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if self._marked_code is not None:
            return
        unsearched = len(self._output) - len(self._mark) - 3
        self._output += data
        start = self._output.rfind(self._mark, max(unsearched, 0)) if self._mark else -1
        if start >= 0 and (code := EXIT_CODE.match(self._output, start + len(self._mark))):
            self._marked_code = int(code[0])
            del self._output[start:]
            self._done.set()
        self._left_out += max(0, len(self._output) - 2 * KEPT_BYTES)
        del self._output[KEPT_BYTES:-KEPT_BYTES]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._drained.set()

    def process_exited(self) -> None:
        self._exited.set()
        self._done.set()


class Shell:
    """A sandbox that stays up between a role's commands, since making one takes ten times as long as a short command.

    Each command still gets a new process, and leaves none behind. But it could tamper with the shell, and so with what
    later commands seem to print, so the verifier never uses one. It takes one command at a time. Its maker closes it.
    """

    _process: Process | None = None
    _setting: object = None

    def serves(self, setting: object) -> bool:
        return bool(self._process and self._process.is_alive and self._setting == setting)

    async def open(self, setting: object, argv: list[str], env: Variables) -> None:
        """`argv` starts bash with SHELL_LOOP in a sandbox, and `setting` is all that the sandbox was made from."""
        await self.close()
        self._process, self._setting = await Process.start(argv, Path("/"), env, listens=True), setting

    async def execute(self, command: str, timeout: float, limits: Limits) -> Execution:
        assert self._process
        mark = secrets.token_hex(16)
        self._process.tell(f"{mark}\0{command}\0".encode(errors="replace"), mark.encode())
        return await self._process.finish(timeout, limits)

    async def close(self) -> None:
        if self._process:
            await self._process.kill()


async def execute(argv: list[str], env: Variables, stdin: bytes | None, timeout: float, limits: Limits) -> Execution:
    process = await Process.start(argv, Path("/"), env, listens=stdin is not None)
    if stdin is not None:
        process.tell(stdin)
    return await process.finish(timeout, limits)


async def happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def find_excess(pid: int, limits: Limits) -> str:
    """The kernel's own limits bind each process alone, and do not count shared memory."""
    pids, kilobytes = [str(pid)], 0
    for each in pids:
        with suppress(OSError):
            kilobytes += sum(map(int, RESIDENT.findall(Path("/proc", each, "status").read_bytes())))
            for task in Path("/proc", each, "task").iterdir():
                pids += (task / "children").read_text().split()
        if len(pids) > MOST_PROCESSES:
            return f"more than {MOST_PROCESSES} processes"
    if kilobytes > limits.memory_mb * 1024:
        return f"more than {limits.memory_mb} MB of memory (sandbox_memory_mb)"
    return await limits.disk.excess(pids) if limits.disk else ""
