"""A cancellation that comes in the same instant as a reply from NATS. On Python 3.11, `wait_for` then loses it."""

import asyncio

import pytest
from nats.errors import NoRespondersError

from rebut_shared.bus.queue import beating
from rebut_shared.bus.retry import retry_outages


class Request:
    """Waits for its first reply as nats-py does, and for any later one for ever."""

    def __init__(self):
        self.sent, self.reply = asyncio.Event(), asyncio.Future()

    async def __call__(self):
        self.sent.set()
        await asyncio.wait_for(asyncio.Future() if self.reply.done() else self.reply, 60)

    async def answer(self, error, ticks):
        """Returns that many turns of the event loop after the reply."""
        await self.sent.wait()
        if error:
            self.reply.set_exception(error)
        else:
            self.reply.set_result(None)
        for _ in range(ticks):
            await asyncio.sleep(0)


@pytest.mark.parametrize("ticks", range(5))
@pytest.mark.parametrize("error", [None, NoRespondersError()], ids=["answer", "refusal"])
class TestAroundAReply:
    async def test_no_heartbeat_lives_on_to_renew_a_lease_that_nobody_holds(self, error, ticks):
        request, others = Request(), asyncio.all_tasks()
        async with beating(request, 0.02):
            (heartbeat,) = asyncio.all_tasks() - others
            await request.answer(error, ticks)
        await asyncio.wait([heartbeat], timeout=5)
        assert heartbeat.cancelled()

    async def test_cancelled_work_does_not_go_on(self, error, ticks):
        async def work():
            while True:
                await retry_outages(request, 60)

        request = Request()
        task = asyncio.create_task(work())
        await request.answer(error, ticks)
        task.cancel()
        await asyncio.wait([task], timeout=5)
        assert task.cancelled()


async def test_cancelled_work_can_still_use_the_bus_to_clean_up():
    cleaned = []

    async def work():
        try:
            await asyncio.Future()
        finally:
            cleaned.append(await retry_outages(lambda: asyncio.sleep(0, "stored"), 60))

    task = asyncio.create_task(work())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert (task.cancelled(), cleaned) == (True, ["stored"])
