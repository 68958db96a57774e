import asyncio
import itertools
from types import SimpleNamespace

from rebut_shared import idle


async def test_each_step_waits_for_a_glance_in_which_the_process_did_nothing(monkeypatch):
    used, glances, taken = [0.0], itertools.count(1), []

    async def sleep(seconds):
        used.append(used[-1] + (0 if next(glances) in (3, 6) else seconds))
        await asyncio.sleep(0)

    monkeypatch.setattr(idle, "time", SimpleNamespace(process_time=lambda: used[-1]))
    monkeypatch.setattr(idle, "asyncio", SimpleNamespace(sleep=sleep))

    await idle.work_ahead([lambda: taken.append(len(used) - 1)] * 2)

    assert taken == [3, 6]
