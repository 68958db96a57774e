"""Runs one process tree within limits on time, memory and output, and leaves nothing of it."""

import asyncio
import os
import re
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

KEPT_BYTES = 512 * 1024
"""Of the output's start, and again of its end."""
MOST_PROCESSES = 2048
WATCH_SECONDS = 0.2
RESIDENT = re.compile(rb"^Rss(?:Anon|Shmem):\s+(\d+) kB", re.MULTILINE)


@dataclass(frozen=True)
class Execution:
    exit_code: int
    output: bytes
    """Standard output and error as they came. Of a long one, the start and the end."""
    timed_out: bool
    seconds: float

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    def tail(self, characters: int = 2000) -> str:
        return self.output.decode(errors="replace").strip()[-characters:]


class Capture(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.head = bytearray()
        self.tail = bytearray()
        self.size = 0
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        self.size += len(data)
        room = KEPT_BYTES - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        del self.tail[:-KEPT_BYTES]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def output(self) -> bytes:
        left_out = self.size - len(self.head) - len(self.tail)
        return bytes(self.head + (f"\n[{left_out} bytes left out]\n".encode() if left_out else b"") + self.tail)


async def execute(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], stdin: bytes | None, timeout: float, memory_mb: int
) -> Execution:
    started = time.monotonic()
    transport, capture = await asyncio.get_running_loop().subprocess_exec(
        Capture,
        *argv,
        cwd=cwd,
        env=env,
        stdin=asyncio.subprocess.DEVNULL if stdin is None else asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    if isinstance(pipe := transport.get_pipe_transport(0), asyncio.WriteTransport) and stdin is not None:
        pipe.write(stdin)
        pipe.close()
    excess, timed_out = "", False
    try:
        while not (excess or timed_out):
            left = started + timeout - time.monotonic()
            if await happens(capture.exited, min(left, WATCH_SECONDS)):
                break
            timed_out = left <= WATCH_SECONDS
            excess = find_excess(transport.get_pid(), memory_mb)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(transport.get_pid(), signal.SIGKILL)
        await capture.exited.wait()
        # Without a sandbox, a child that left the group may hold the pipe open for ever.
        await happens(capture.drained, 1)
        transport.close()
    exit_code = transport.get_returncode() or 0
    output = capture.output() + (f"\n[Stopped: {excess}]\n".encode() if excess else b"")
    return Execution(128 - exit_code if exit_code < 0 else exit_code, output, timed_out, time.monotonic() - started)


async def happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def find_excess(pid: int, memory_mb: int) -> str:
    """The kernel's own limits bind each process alone, and do not count shared memory."""
    pids, kilobytes = [str(pid)], 0
    for each in pids:
        with suppress(OSError):
            kilobytes += sum(map(int, RESIDENT.findall(Path("/proc", each, "status").read_bytes())))
            for task in Path("/proc", each, "task").iterdir():
                pids += (task / "children").read_text().split()
        if len(pids) > MOST_PROCESSES:
            return f"more than {MOST_PROCESSES} processes"
    return f"more than {memory_mb} MB of memory (sandbox_memory_mb)" if kilobytes > memory_mb * 1024 else ""
