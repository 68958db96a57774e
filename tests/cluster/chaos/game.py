"""Keeps runs going, and spreads the faults over their progress, so that a slow machine meets as many in mid-flight."""

import math
import re
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

import httpx

from tests.cluster.chaos.faults import SECONDS, Busy
from tests.support import tiny
from tests.support.models import ModelServer

AT_ONCE = 8
STUCK_SECONDS = 400
CALLS_PER_RUN = 10


class Model(ModelServer):
    """Remembers every call. It holds its answers while the runs are ahead of the faults."""

    def __init__(self, host):
        super().__init__(self._answer, delay=1, host=host)
        self.calls, self.steps, self.most_steps = defaultdict(list), set(), math.inf

    def _answer(self, asked):
        run = re.search(r"Reported as (chaos-\d+)", asked.prompt)[1]
        self.calls[run].append(asked)
        self.steps.add((run, asked.role, asked.number, asked.step))
        place = len(self.steps)
        while place > self.most_steps:
            time.sleep(0.1)
        return tiny.script(asked)


class Game:
    def __init__(self, cluster, model, runs):
        self.cluster, self.model = cluster, model
        self.names, self.submitted, self.over = [f"chaos-{number}" for number in range(runs)], set(), set()
        self.done, self.times = Counter(), []
        self._progress, self._deadline = None, 0
        for name in self.names:
            tiny.tiny_repo(cluster.folder / "repos" / name)

    def warm_up(self):
        """Until one run is over, with others started one by one meanwhile, so that each is at another stage."""
        while not self.over:
            self._tend(min(AT_ONCE, 1 + len(self.model.steps) // 3))

    def play(self, faults, count):
        planned, lasting, first = faults.plan(count), [], len(self.model.steps)
        pace = (CALLS_PER_RUN * len(self.names) - first - 2) / count
        self.cluster.timeout = 1
        while len(self.over) < len(self.names) or lasting:
            self._tend(AT_ONCE)
            for end, fault in list(lasting):
                if end < time.monotonic():
                    lasting.remove((end, fault))
                    fault.close()
            for name in planned[: max(0, int((len(self.model.steps) - first) / pace) - self.done.total() + 1)]:
                with suppress(Busy), ExitStack() as fault:
                    victim, seconds = fault.enter_context(getattr(faults, name)()), faults.chance.choice(SECONDS)
                    lasting.append((time.monotonic() + seconds, fault.pop_all()))
                    planned.remove(name)
                    self._note(name, victim, seconds)
            self.model.most_steps = first + (self.done.total() + 1) * pace if planned else math.inf
        self.cluster.timeout = 60
        assert not planned, "The runs were over before the faults."

    def _note(self, name, victim, seconds):
        self.done[name] += 1
        self.times.append(datetime.now(UTC))
        where = f"{victim.folder.name if victim else 'all'}, {seconds:g} s"
        print(f"{time.strftime('%X')} {len(self.over)} runs over: {name} ({where})", flush=True)

    def _tend(self, at_once):
        """As a client that repeats a request until it is answered."""
        with suppress(httpx.HTTPError):
            listed = self.cluster.api("GET", "/runs", params={"limit": 200}).raise_for_status().json()["runs"]
            self.submitted |= {run["run"] for run in listed}
            self.over |= {run["run"] for run in listed if run["status"] != "running"}
            for name in [name for name in self.names if name not in self.over][:at_once]:
                if name not in self.submitted:
                    self.cluster.submit(name, f"{tiny.ISSUE}\nReported as {name}.\n")
        for process in self.cluster.processes:
            status = process.child.poll()
            assert status is None, f"It exited by itself, with {status}: {process.log.read_text()[-2000:]}"
        if self._progress != (progress := (len(self.model.steps), len(self.over))):
            self._progress, self._deadline = progress, time.monotonic() + STUCK_SECONDS
        assert time.monotonic() < self._deadline, f"stuck: {sorted(self.submitted - self.over)}"
        time.sleep(0.3)
