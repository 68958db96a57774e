"""Runs inside a sandbox, before its command: opens the forwarded ports, and starts the services.

It is a script for the standard library alone. On its channel it hands over the listening sockets, then writes one line:
why it could not start, or nothing. No service or command inherits the channel, so none can forge that line.
"""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from typing import Any

LOG_BYTES = 2000
STOP_SECONDS = 5


class NotStarted(Exception):
    """Its arguments are the service's name, and what happened."""


def hand_over(channel: socket.socket, addresses: list[tuple[str, int]]) -> None:
    with ExitStack() as stack:
        listeners = []
        for host, port in addresses:
            listeners.append(stack.enter_context(socket.create_server((host, port))))
            with suppress(OSError):  # the machine may have no IPv6
                listeners.append(stack.enter_context(socket.create_server(("::1", port), family=socket.AF_INET6)))
        socket.send_fds(channel, [b"."], [listener.fileno() for listener in listeners])


def listens(port: int) -> bool:
    for host in ("127.0.0.1", "::1"):
        with suppress(OSError), socket.create_connection((host, port), timeout=1) as connection:
            if connection.getsockname() != connection.getpeername():  # a free port can connect to itself
                return True
    return False


def start(service: dict[str, Any], stack: ExitStack) -> None:
    """Starts a service with an empty folder for its data, and waits until it is ready."""
    name, port = service["name"], service["port"]
    if listens(port):
        raise NotStarted(name, f"cannot have port {port}, which is taken.")
    # As root, a service may change to a user who cannot reach the command's own temporary folder.
    parent = "/tmp" if os.getuid() == 0 else None
    data = stack.enter_context(tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True))
    log = stack.enter_context(tempfile.TemporaryFile("ab+"))  # noqa: SIM115
    command, ready = (service[key].replace("{data}", shlex.quote(data)) for key in ("command", "ready"))
    process = subprocess.Popen(
        [service["shell"], "-c", command], cwd=service["directory"], stdin=subprocess.DEVNULL, stdout=log, stderr=log
    )
    stack.callback(stop, process)
    deadline = time.monotonic() + service["timeout"]
    while not (is_ready(ready) and listens(port)):
        if process.poll() or time.monotonic() > deadline:  # one that ends well has put itself in the background
            log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
            late = f"did not listen on port {port} within {service['timeout']:g} seconds"
            how = f"ended with exit code {process.returncode}" if process.returncode else late
            raise NotStarted(name, f"{how}:\n{log.read().decode(errors='replace').strip() or '(no output)'}\n")
        time.sleep(0.01)


def is_ready(test: str) -> bool:
    return not test or subprocess.run(test, shell=True, input=b"", capture_output=True, check=False).returncode == 0


def stop(process: "subprocess.Popen[bytes]") -> None:
    """PostgreSQL waits for its clients after SIGTERM, and not after SIGINT."""
    process.send_signal(signal.SIGINT)
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def main(descriptor: str, plan: str, *command: str) -> int:
    addresses, services = json.loads(plan)
    with ExitStack() as stack:
        with socket.socket(fileno=int(descriptor)) as channel:
            hand_over(channel, addresses)
            try:
                for service in services:
                    start(service, stack)
            except NotStarted as failure:
                channel.sendall(json.dumps(failure.args).encode() + b"\n")
                return 1
            channel.sendall(b"\n")
        code = subprocess.call(command)
    return 128 - code if code < 0 else code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
