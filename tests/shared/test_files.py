import asyncio

from rebut_shared.files import locked, write_atomically


async def test_tasks_of_one_process_take_turns_at_a_lock(tmp_path):
    steps = []

    async def work():
        async with locked(tmp_path / "new" / "store"):
            steps.append("in")
            await asyncio.sleep(0.03)
            steps.append("out")

    await asyncio.gather(work(), work(), work())
    assert steps == ["in", "out"] * 3


async def test_a_cancelled_holder_or_waiter_leaves_the_lock_free(tmp_path):
    async def hold():
        async with locked(tmp_path / "store"):
            await asyncio.Event().wait()

    tasks = [asyncio.create_task(hold()) for _ in range(2)]
    await asyncio.sleep(0.05)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    async with asyncio.timeout(20), locked(tmp_path / "store") as lock:
        assert lock.is_locked


def test_a_file_is_replaced_whole_with_its_mode_and_no_draft_is_left(tmp_path):
    path = tmp_path / "new" / "flags.json"
    write_atomically(path, b"old")
    write_atomically(path, b"new", mode=0o600)

    assert (path.read_bytes(), path.stat().st_mode & 0o777, list(path.parent.iterdir())) == (b"new", 0o600, [path])
