"""Reads the logs of what roles did, for the terminal and the page."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pydantic import ValidationError

from rebut_schemas.activity import Activity
from rebut_schemas.base import Blob
from rebut_schemas.run import Run
from rebut_shared.errors import RebutError
from rebut_shared.wording import count

GONE = "This log has expired, or cannot be read."


async def read_logs(run: Run, get: Callable[[Blob], Awaitable[bytes]]) -> dict[str, Activity]:
    """By hash. A run's record outlives its logs, so one may be missing."""
    logs: dict[str, Activity] = {}

    async def read(blob: Blob) -> None:
        with suppress(RebutError, ValidationError):
            logs[blob.sha256] = Activity.model_validate_json(await get(blob))

    await asyncio.gather(*map(read, {each.log.sha256: each.log for each in run.role_logs}.values()))
    return logs


def in_brief(activity: Activity) -> str:
    tools = Counter(action.tool for action in activity.actions)
    parts = [f"{count(activity.given, 'file')} in its prompt"] if activity.given else []
    parts += [tool if times == 1 else f"{tool} {times} times" for tool, times in tools.items()]
    parts += [f"{count(activity.left_out, 'more call')} not kept"] if activity.left_out else []
    return ", ".join(parts) or "nothing that Rebut saw"
