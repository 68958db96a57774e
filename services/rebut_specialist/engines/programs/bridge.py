"""Runs inside the sandbox, as `bridge.py PORT SOCKET PROGRAM...`, with only the standard library.

Coding agents speak to a port, and the sandbox's loopback is its own. This carries that port to the relay's socket.
"""

import socket
import subprocess
import sys
from contextlib import suppress
from threading import Thread


def pour(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def join(agent: socket.socket, path: str) -> None:
    with suppress(OSError), agent, socket.socket(socket.AF_UNIX) as relay:
        relay.connect(path)
        outward = Thread(target=pour, args=(agent, relay), daemon=True)
        outward.start()
        pour(relay, agent)
        outward.join()


def serve(listener: socket.socket, path: str) -> None:
    while True:
        Thread(target=join, args=(listener.accept()[0], path), daemon=True).start()


if __name__ == "__main__":
    port, path, *program = sys.argv[1:]
    Thread(target=serve, args=(socket.create_server(("127.0.0.1", int(port))), path), daemon=True).start()
    code = subprocess.call(program)
    sys.exit(128 - code if code < 0 else code)
