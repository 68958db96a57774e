"""A container's stand-in: its command and environment, in a folder and at a loopback address of its own."""

import os
import re
import signal
import socket
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import httpx
import pymongo

from rebut_shared.binaries import find_program
from tests.conftest import FOREIGN
from tests.support.cli import PROGRAM, eventually
from tests.support.programs import conda_program, nats_for_several_nodes


@cache
def docker_answers():
    if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
        return False
    import docker

    with suppress(docker.errors.DockerException, OSError):
        return docker.from_env().ping()
    return False


class Process:
    """`rebut`, from this checkout."""

    def __init__(self, container, folder, address, hosts):
        self.container, self.folder, self.address, self._hosts = container, folder, address, hosts
        self.log = folder / "log"
        for mount, files in container.mounts.items():
            self.path(mount).mkdir(parents=True)
            for name, text in files.items():
                (self.path(mount) / name).write_text(text)

    def program(self):
        return PROGRAM

    def path(self, inside):
        return self.folder / inside.lstrip("/")

    def networked(self, text):
        text = re.sub(r"(?<=[/@])[a-z][\w.-]*(?=:\d)", lambda host: self._hosts.get(host[0], host[0]), text)
        return text.replace("0.0.0.0", self.address)

    def local(self, text):
        mounted = "|".join(self.container.mounts)
        return re.sub(rf"(^|(?<==))({mounted})(?=/|$)", lambda path: str(self.path(path[0])), self.networked(text))

    def start(self):
        env = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
        env |= {"TMPDIR": str(self.path("/tmp"))} if "/tmp" in self.container.mounts else {}
        env |= {"REBUT_SERVE__HOST": self.address}  # a container has a loopback interface to itself
        env |= {name: self.local(value) for name, value in self.container.env.items()}
        with self.log.open("ab") as log:
            command = [self.program(), *map(self.local, self.container.args)]
            self.child = subprocess.Popen(
                command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def stop(self, how=signal.SIGKILL, timeout=120):
        self.child.send_signal(how)
        return self.child.wait(timeout)

    def get(self, path):
        return httpx.get(f"http://{self.address}:9420{path}", trust_env=False, verify=False, timeout=15)

    def is_ready(self):
        assert self.child.poll() is None, self.log.read_text()[-3000:]
        with suppress(httpx.TransportError):
            return self.get("/readyz").is_success

    def wait_until_ready(self):
        eventually(self.is_ready, 600)
        return self


class Server(Process):
    """NATS or MongoDB: its real image where a Docker engine answers, and otherwise a local program."""

    port = None
    engine = None

    def start(self):
        if not docker_answers():
            return super().start()
        if self.engine:
            self.engine.get_wrapped_container().start()
            return self
        from testcontainers.core.container import DockerContainer

        self.engine = DockerContainer(self.container.image).with_command(list(map(self.networked, self.container.args)))
        self.engine.with_envs(**self.container.env).with_kwargs(network_mode="host")
        for mount in filter(self.container.mounts.get, self.container.mounts):
            self.engine.with_volume_mapping(str(self.path(mount)), mount)
        self.engine.start()
        return self

    def stop(self, how=signal.SIGKILL, timeout=120):
        if not self.engine:
            return super().stop(how, timeout)
        container = self.engine.get_wrapped_container()
        container.stop(timeout=0 if how == signal.SIGKILL else timeout)
        return container.wait()["StatusCode"]

    def is_ready(self):
        assert self.engine or self.child.poll() is None, self.log.read_text()[-3000:]
        with suppress(OSError), socket.create_connection((self.address, self.port), 1):
            return True


class Nats(Server):
    port = 4222

    def program(self):
        return nats_for_several_nodes() if "rebut-nats-1.rebut-nats" in self._hosts else find_program("nats-server")


class Mongodb(Server):
    port = 27017

    def program(self):
        return conda_program("mongodb", "mongod")

    def start(self):
        env = self.container.env
        self.user, self.password = env["MONGO_INITDB_ROOT_USERNAME"], env["MONGO_INITDB_ROOT_PASSWORD"]
        if docker_answers() or self.log.exists():
            return super().start()
        super().start().wait_until_ready()
        with pymongo.MongoClient(self.address, self.port, journal=True) as client:  # as the image does, the first time
            client.admin.command("createUser", self.user, pwd=self.password, roles=["root"], writeConcern={"j": True})
        return self
