import asyncio

import pytest

from rebut_repo.git import git
from rebut_shared.tasks import both


async def test_results_come_in_the_order_of_their_jobs():
    assert await both(asyncio.sleep(0.01, "slow"), asyncio.sleep(0, 2)) == ("slow", 2)


@pytest.mark.parametrize("ticks", range(8))
async def test_a_failure_ends_a_job_that_is_starting_a_process(tmp_path, ticks):
    async def fail():
        for _ in range(ticks):
            await asyncio.sleep(0)
        raise LookupError

    job = asyncio.create_task(git(tmp_path, "version"))
    async with asyncio.timeout(20):
        with pytest.raises(LookupError):
            await both(job, fail())
    assert job.done()
