"""What can go wrong. A fault lasts while its block is open, and several overlap."""

import shutil
import signal
import time
from contextlib import ExitStack, contextmanager

from tests.cluster.chaos.upgrade import HEARTBEAT

SHARES = {
    "kill_a_service": 30,
    "pause_a_service": 18,
    "cut_off_a_service": 12,
    "cut_a_service_from_nats": 12,
    "cut_a_service_one_way": 6,
    "cut_a_nats_node_from_its_peers": 3,
    "cut_off_a_server": 4,
    "pause_a_server": 4,
    "restart_a_server": 4,
    "restart_all_nats": 1,
    "rewind_a_nats_node": 4,
}
SECONDS = [seconds * HEARTBEAT for seconds in (0.5, 2, 4, 5, 7)]
"""On both sides of the four heartbeats after which work goes to another replica."""


class Busy(Exception):
    """Every victim that would do is under another fault, or has not got over one."""


class Faults:
    def __init__(self, cluster, chance):
        self.cluster, self.chance, self._struck = cluster, chance, set()

    def plan(self, count):
        """Names that many, with every kind among them if there is room."""
        drawn = self.chance.choices(list(SHARES), SHARES.values(), k=max(0, count - len(SHARES) - 1))
        names = [*SHARES, *drawn][: count - 1]
        self.chance.shuffle(names)
        # With only two nodes left, any other fault in NATS stops it, and so shows less.
        names.insert(len(names) * 9 // 10, "lose_a_nats_node")
        return names

    # Services

    @contextmanager
    def kill_a_service(self):
        with self._one_of(self.cluster.processes) as victim:
            victim.stop()
            victim.start()
        yield victim

    @contextmanager
    def pause_a_service(self):
        with self._one_of(self.cluster.processes) as victim, _paused(victim):
            yield victim

    @contextmanager
    def cut_off_a_service(self):
        with self._one_of(self.cluster.processes) as victim, self._cut(victim, self.cluster.servers(), hub=True):
            yield victim

    @contextmanager
    def cut_a_service_from_nats(self):
        """It still reaches the model, the store and the repositories, and works on."""
        with self._one_of(self.cluster.processes) as victim, self._cut(victim, self.cluster.nats):
            yield victim

    @contextmanager
    def cut_a_service_one_way(self):
        """What it sends arrives, but it hears no answer."""
        with self._one_of(self.cluster.processes) as victim, ExitStack() as stack:
            for server in self.cluster.servers():
                stack.enter_context(self.cluster.network.dropping(server.address, [victim.address]))
            yield victim

    # Servers

    @contextmanager
    def cut_a_nats_node_from_its_peers(self):
        """Its clients stay with it."""
        with self._a_server(self.cluster.nats) as victim, self._cut(victim, set(self.cluster.nats) - {victim}):
            yield victim

    @contextmanager
    def cut_off_a_server(self):
        everyone = {*self.cluster.servers(), *self.cluster.processes}
        with self._a_server(self.cluster.servers()) as victim, self._cut(victim, everyone - {victim}):
            yield victim

    @contextmanager
    def pause_a_server(self):
        with self._a_server(self.cluster.servers()) as victim, _paused(victim):
            yield victim

    @contextmanager
    def restart_a_server(self):
        with self._a_server(self.cluster.servers()) as victim:
            victim.stop()
            yield victim
            victim.start()

    @contextmanager
    def restart_all_nats(self):
        with self._a_server(self.cluster.nats):
            for node in self.cluster.nats:
                node.stop()
            for node in self.cluster.nats:
                node.start()
        yield None

    @contextmanager
    def rewind_a_nats_node(self):
        """It comes back with its disk as that was when the fault began, without all that it acknowledged since."""
        with self._a_server(self.cluster.nats) as victim:
            disk, earlier = victim.path("/data"), victim.path("/earlier")
            with _paused(victim):
                time.sleep(0.2)  # for its threads to stop
                shutil.copytree(disk, earlier)
            yield victim
            victim.stop()
            shutil.rmtree(disk)
            earlier.rename(disk)
            victim.start()

    @contextmanager
    def lose_a_nats_node(self):
        with self._a_server(self.cluster.nats) as victim:
            self.cluster.lose(victim)
        yield victim

    # Victims

    @contextmanager
    def _one_of(self, processes):
        """One that is ready, as to strike one that is still starting would test little."""
        free = [each for each in processes if each not in self._struck]
        victim = next((each for each in self.chance.sample(free, len(free)) if each.is_ready()), None)
        if not victim:
            raise Busy
        self._struck.add(victim)
        yield victim
        self._struck.remove(victim)

    def _a_server(self, servers):
        """One at a time, so that NATS has a majority that remembers."""
        if self._struck & set(self.cluster.servers()) or not all(each.is_ready() for each in self.cluster.nats):
            raise Busy
        return self._one_of(servers)

    @contextmanager
    def _cut(self, victim, others, hub=False):
        network = self.cluster.network
        with ExitStack() as stack:
            stack.enter_context(
                network.dropping(victim.address, [each.address for each in others] + [network.HUB] * hub)
            )
            for other in others:
                stack.enter_context(network.dropping(other.address, [victim.address]))
            yield


@contextmanager
def _paused(process):
    process.child.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.child.send_signal(signal.SIGCONT)
