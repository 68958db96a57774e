"""A container's stand-in: its command and environment, in a folder and at a loopback address of its own."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import httpx

from tests.conftest import FOREIGN
from tests.support.cli import PROGRAM, eventually
from tests.support.programs import conda_program, nats_for_a_cluster


@cache
def docker_answers():
    if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
        return False
    import docker

    with suppress(docker.errors.DockerException, OSError):
        return docker.from_env().ping()
    return False


class Process:
    """`rebut`, by default from this checkout."""

    def __init__(self, container, folder, address, hosts):
        self.folder, self.address, self._hosts = folder, address, hosts
        self.log, self.launcher = folder / "log", []
        self.become(container)

    def become(self, container):
        """What it is from its next start on. What it has written to its volumes stays."""
        self.container = container
        for mount, files in container.mounts.items():
            self.path(mount).mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                paths = re.sub(r'(?<=")/etc/[^"]+', lambda path: self.local(path[0]), text)
                (self.path(mount) / name).write_text(paths if name.endswith(".conf") else text)
        return self

    def program(self):
        return self.container.program or PROGRAM

    def path(self, inside):
        return self.folder / inside.lstrip("/")

    def networked(self, text):
        text = re.sub(r"(?<=[/@])[a-z][\w.-]*(?=:\d)", lambda host: self._hosts.get(host[0], host[0]), text)
        return text if self.launcher else text.replace("0.0.0.0", self.address)

    def local(self, text):
        mounted = "|".join(self.container.mounts)
        return re.sub(rf"(^|(?<==))({mounted})(?=/|$)", lambda path: str(self.path(path[0])), self.networked(text))

    def start(self):
        env = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
        env |= {"TMPDIR": str(self.path("/tmp"))} if "/tmp" in self.container.mounts else {}
        env |= {"REBUT_SERVE__HOST": self.address}  # a container has a loopback interface to itself
        env |= {name: self.local(value) for name, value in self.container.env.items()}
        with self.log.open("ab") as log:
            command = [*self.launcher, self.program(), *map(self.local, self.container.args)]
            self.child = subprocess.Popen(
                command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def stop(self, how=signal.SIGKILL, timeout=120):
        self.child.send_signal(how)
        return self.child.wait(timeout)

    def cpu_seconds(self):
        """With that of the programs that it has waited for."""
        ticks = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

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
        if self.launcher or not docker_answers():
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
        return nats_for_a_cluster()

    def varz(self):
        return httpx.get(f"http://{self.address}:8222/varz", trust_env=False, verify=False, timeout=15).json()


class Mongodb(Server):
    port = 27017
    CREATE_USER = """
import pymongo, sys
host, user, password = sys.argv[1:]
pymongo.MongoClient(host).admin.command("createUser", user, pwd=password, roles=["root"], writeConcern={"j": True})
"""

    def program(self):
        return conda_program("mongodb", "mongod")

    def start(self):
        env = self.container.env
        self.user, self.password = env["MONGO_INITDB_ROOT_USERNAME"], env["MONGO_INITDB_ROOT_PASSWORD"]
        if self.log.exists() or (docker_answers() and not self.launcher):
            return super().start()
        super().start().wait_until_ready()
        loopback = "127.0.0.1" if self.launcher else self.address  # only there may the first user be made
        command = [*self.launcher, sys.executable, "-c", self.CREATE_USER, loopback, self.user, self.password]
        subprocess.run(command, check=True)  # as the image does, the first time
        return self
