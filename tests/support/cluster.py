"""Rebut as a cluster of local processes, started as the chart or the compose file would start them.

    with ModelServer(recorded(REPLIES)) as model, Cluster(folder, chart(folder, model)) as cluster:
        cluster.start("implementer", replicas=4)
        cluster.start_rest()
        run = cluster.finish(cluster.submit("first"))

The servers start on entry. Names that are given together share a process.
"""

from dataclasses import replace
from itertools import count

import httpx
import nats

from rebut_cli.hosting.cluster.settings import ROLES
from rebut_schemas.events import CloudEvent
from rebut_schemas.run import Run
from rebut_shared.bus.access import Access
from rebut_shared.bus.cluster import ClusterBus
from rebut_shared.bus.topology import Timing
from tests.support.cli import EXAMPLE, eventually, example_repo
from tests.support.deployment import CHART, from_chart
from tests.support.networks import Loopback
from tests.support.processes import Mongodb, Nats, Process

REPLIES = EXAMPLE / "replies.yaml"
ISSUE = (EXAMPLE / "issue.md").read_text()
SERVERS = {"nats": Nats, "events": Nats, "mongodb": Mongodb}


def chart(folder, model=None, config=None, secrets=None, source=CHART, **values):
    """The chart's containers, with every role on a `ModelServer`. Runs may be started on `folder / "repos"`."""
    values = {
        "config": {"gateway": {"repositories": [str(folder / "repos")]}, **(config or {})},
        "specialists": {"model": "openai:mock", "secret": "model"},
        **values,
    }
    return from_chart(values, {"model": model.env if model else {}, **(secrets or {})}, source)


class Cluster:
    def __init__(self, folder, containers, network=None):
        self.folder, self.containers, self.network = folder, containers, network or Loopback()
        self.processes, self._servers, self._hosts = [], {}, {}
        self.timeout, self._numbers = 60, count()

    def __enter__(self):
        try:
            self.start_servers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in [*self.processes, *self.servers()]:
            process.stop()

    def start_servers(self):
        """Starts those of the containers that are servers, and are new."""
        kinds = {name: name.partition("-")[0] for name in self.containers if name not in self._servers}
        addresses = {name: self.network.add_host() for name, kind in kinds.items() if kind in SERVERS}
        for name, address in addresses.items():
            kind = kinds[name]
            self._hosts |= {kind: address, f"rebut-{kind}": address, f"rebut-{name}.rebut-{kind}": address}
        for name, address in addresses.items():
            self._servers[name] = self._launch(SERVERS[kinds[name]], self.containers[name], name, address)
        for name in addresses:
            self._servers[name].wait_until_ready()

    def servers(self, kind=""):
        return [server for name, server in self._servers.items() if name.startswith(kind)]

    def lose(self, server):
        self._servers.pop(server.folder.name).stop()

    @property
    def nats(self):
        return self.servers("nats")

    @property
    def mongodb(self):
        return self.servers("mongodb")[0]

    def _launch(self, kind, container, name, address):
        process = kind(container, self.folder / name, address, self._hosts)
        process.launcher = self.network.launcher(address)
        return process.start()

    # Services

    def start(self, *names, replicas=1, **env):
        """Returns the new processes at once. Keyword arguments are further variables."""
        for _ in range(replicas):
            name, address = f"{names[0]}-{next(self._numbers)}", self.network.add_host()
            self.processes.append(self._launch(Process, self.container_of(*names, **env), name, address))
        return self.processes[-replicas:]

    def container_of(self, *names, **env):
        containers = [self.containers[name] for name in names]
        merged = {name: value for container in containers for name, value in container.env.items()}
        assert all(container.env.items() <= merged.items() for container in containers), "they cannot share a process"
        if "rebut-nats:" in merged["REBUT_NATS__URL"]:  # the name stands for every server
            urls = [merged["REBUT_NATS__URL"].replace("rebut-nats", server.address) for server in self.nats]
            merged["REBUT_NATS__URL"] = ",".join(urls)
        args = [*containers[0].args, *(name for container in containers[1:] for name in container.args[1:])]
        return replace(containers[0], args=args, env=merged | env)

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
        return httpx.request(
            method, url, headers=headers, timeout=self.timeout, trust_env=False, verify=False, **options
        )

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

    def _account(self, user):
        """The server that knows a user, and its password there."""
        variable = f"NATS_PASSWORD_{user.upper().replace('-', '_')}"
        server = next(each for each in [*self.servers("events"), *self.nats] if variable in each.container.env)
        return server, server.container.env[variable]

    def password(self, user):
        return self._account(user)[1]

    def nats_url(self, user):
        server, password = self._account(user)
        return f"nats://{user}:{password}@{server.address}:4222"

    def mongodb_url(self):
        return f"mongodb://{self.mongodb.user}:{self.mongodb.password}@{self.mongodb.address}:27017"

    def bus(self, user, **timing):
        """An unstarted bus, with that service's or role's rights."""
        return ClusterBus(Access(self.nats_url(user), user), Timing(**timing), replicas=len(self.nats), roles=ROLES)

    async def events(self, *runs):
        """The events as an outside tool reads them, until none of these runs' is missing."""
        missing, events = {(run.run, number + 1) for run in runs for number in range(run.sequence)}, []
        async with await nats.connect(self.nats_url("subscriber")) as client:
            subscription = await client.jetstream().subscribe("rebut.events.>", ordered_consumer=True)
            while missing:
                try:
                    events.append(CloudEvent.model_validate_json((await subscription.next_msg(200)).data))
                except TimeoutError:
                    raise AssertionError(f"These events never came: {sorted(missing)[:50]}") from None
                missing.discard((events[-1].run, events[-1].sequence))
        return events
