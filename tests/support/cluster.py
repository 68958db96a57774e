"""Rebut as a cluster of local processes, started as the chart or the compose file would start them.

    with ModelServer(recorded(REPLIES)) as model, Cluster(folder, chart(folder, model)) as cluster:
        cluster.start("implementer", replicas=4)
        cluster.start_rest()
        run = cluster.finish(cluster.submit("first"))

NATS and MongoDB start on entry. Names that are given together share a process.
"""

import random
from dataclasses import replace

import httpx
import nats

from rebut_cli.hosting.cluster.node import ROLES
from rebut_schemas.events import CloudEvent
from rebut_schemas.run import Run
from rebut_shared.bus.cluster import ClusterBus
from rebut_shared.bus.topology import Timing
from tests.support.cli import EXAMPLE, eventually, example_repo
from tests.support.deployment import from_chart
from tests.support.processes import Mongodb, Nats, Process

REPLIES = EXAMPLE / "replies.yaml"
ISSUE = (EXAMPLE / "issue.md").read_text()


def chart(folder, model=None, config=None, **values):
    """The chart's containers, with every role on a `ModelServer`. Runs may be started on `folder / "repos"`."""
    values = {
        "config": {"gateway": {"repositories": [str(folder / "repos")]}, **(config or {})},
        "specialists": {"model": "openai:mock", "secret": "model"},
        **values,
    }
    return from_chart(values, {"model": model.env if model else {}})


class Cluster:
    def __init__(self, folder, containers):
        self.folder, self.containers = folder, containers
        self.processes, self.nats = [], []
        # Each process has an address of its own, so that all keep the ports that they would have in a container.
        chance = random.SystemRandom()
        network = f"127.{chance.randrange(1, 255)}.{chance.randrange(256)}"
        self._addresses = (f"{network}.{host}" for host in range(1, 255))
        self._hosts = {}

    def __enter__(self):
        servers = {name: next(self._addresses) for name in self.containers if name.startswith(("nats", "mongodb"))}
        for name, address in servers.items():
            kind = name.partition("-")[0]
            self._hosts |= {kind: address, f"rebut-{kind}": address, f"rebut-{name}.rebut-{kind}": address}
        try:
            for name, address in servers.items():
                if name.startswith("nats"):
                    self.nats.append(Nats(self.containers[name], self.folder / name, address, self._hosts).start())
                else:
                    self.mongodb = Mongodb(self.containers[name], self.folder / name, address, self._hosts)
                    self.mongodb.start()
            for server in self.servers():
                server.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in [*self.processes, *self.servers()]:
            process.stop()

    def servers(self):
        return [*self.nats, *([self.mongodb] if hasattr(self, "mongodb") else [])]

    # Services

    def start(self, *names, replicas=1, **env):
        """Returns the new processes at once. Keyword arguments are further variables."""
        containers = [self.containers[name] for name in names]
        merged = {name: value for container in containers for name, value in container.env.items()}
        assert all(container.env.items() <= merged.items() for container in containers), "they cannot share a process"
        if "rebut-nats:" in merged["REBUT_NATS__URL"]:  # the name stands for every server
            merged["REBUT_NATS__URL"] = ",".join(f"nats://{server.address}:4222" for server in self.nats)
        args = [*containers[0].args, *(name for container in containers[1:] for name in container.args[1:])]
        container = replace(containers[0], args=args, env=merged | env)
        for _ in range(replicas):
            folder = self.folder / f"{names[0]}-{len(self.processes)}"
            self.processes.append(Process(container, folder, next(self._addresses), self._hosts).start())
        return self.processes[-replicas:]

    def start_rest(self):
        """Starts what has not been started, its roles in one process, and waits until everything is ready."""
        ours = [name for name, container in self.containers.items() if container.args[0] == "serve"]
        rest = [name for name in ours if not self.serving(name)]
        for names in [[name] for name in rest if name not in ROLES] + [[name for name in rest if name in ROLES]]:
            if names:
                self.start(*names)
        for process in self.processes:
            process.wait_until_ready()

    def serving(self, name):
        return [process for process in self.processes if name in process.container.args]

    # Runs, through the gateway

    def api(self, method, path, **options):
        gateway = self.serving("gateway")[0]
        headers = {"Authorization": f"Bearer {gateway.container.env['REBUT_GATEWAY__TOKENS']}", "Host": "127.0.0.1"}
        url = f"http://{gateway.address}:8420/api{path}"
        return httpx.request(method, url, headers=headers, timeout=60, trust_env=False, verify=False, **options)

    def submit(self, run, issue=ISSUE):
        """Starts a run on `folder / "repos" / run`, which is a new copy of the example unless it exists."""
        repo = self.folder / "repos" / run
        if not repo.exists():
            example_repo(repo)
        self.api("POST", "/runs", json={"run": run, "repo": str(repo), "text": issue}).raise_for_status()
        return run

    def run(self, name):
        return Run.model_validate_json(self.api("GET", f"/runs/{name}").raise_for_status().content)

    def finish(self, name, timeout=240):
        """The run, once it has stopped running."""
        return eventually(lambda: (run := self.run(name)).status != "running" and run, timeout)

    # NATS and MongoDB, directly

    def password(self, user):
        return self.nats[0].container.env[f"NATS_PASSWORD_{user.upper()}"]

    def nats_url(self, user):
        return f"nats://{user}:{self.password(user)}@{self.nats[0].address}:4222"

    def mongodb_url(self):
        return f"mongodb://{self.mongodb.user}:{self.mongodb.password}@{self.mongodb.address}:27017"

    def bus(self, service, **timing):
        """An unstarted bus, with that service's rights."""
        url, replicas = f"nats://{self.nats[0].address}:4222", len(self.nats)
        return ClusterBus(url, service, self.password(service), Timing(**timing), replicas=replicas, roles=ROLES)

    async def events(self):
        """All that the stream holds, as an outside tool reads it."""
        async with await nats.connect(self.nats_url("subscriber")) as client:
            stream = client.jetstream()
            last = (await stream.stream_info("rebut-events")).state.last_seq
            subscription = await stream.subscribe("rebut.events.>", stream="rebut-events", ordered_consumer=True)
            messages = []
            while not messages or messages[-1].metadata.sequence.stream < last:
                messages.append(await subscription.next_msg(60))
        return [CloudEvent.model_validate_json(message.data) for message in messages]
