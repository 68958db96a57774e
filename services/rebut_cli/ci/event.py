"""From the event that started a CI job to what a run is told, under the same rules as a server's webhooks."""

import json
import os
from pathlib import Path

import structlog

from rebut_cli.hosting.home import Home
from rebut_delivery.settings import DeliverySettings
from rebut_delivery.webhooks import commands_for
from rebut_schemas.commands import Command, ResumeRun, Webhook
from rebut_schemas.queries import ListRuns
from rebut_schemas.run import Run, RunSummary
from rebut_shared.errors import RebutError
from rebut_shared.steering import refusal


def job_event() -> Webhook:
    try:
        if path := os.environ.get("TRIGGER_PAYLOAD"):
            body = Path(path).read_text(encoding="utf-8")
            # A trigger keeps a webhook's body but not its headers.
            return Webhook(forge="gitlab", event=f"{json.loads(body).get('object_kind', '').title()} Hook", body=body)
        if path := os.environ.get("GITHUB_EVENT_PATH"):
            body = Path(path).read_text(encoding="utf-8")
            return Webhook(forge="github", event=os.environ.get("GITHUB_EVENT_NAME", ""), body=body)
    except (OSError, ValueError, AttributeError) as error:
        raise RebutError(f"Cannot read the job's event: {error}.", "It must be a file of JSON.") from None
    raise RebutError(
        "This is neither a GitHub Actions job nor a GitLab pipeline that a webhook triggered.",
        "Elsewhere, use `rebut run ISSUE_URL`.",
    )


async def commands_of(home: Home, event: Webhook) -> list[Command]:
    """Those that the event's sender may give, and that fit their run or are owed a reply in the thread."""

    async def find(url: str) -> list[RunSummary]:
        return (await home.log.page(ListRuns(url=url))).runs

    fitting = []
    for command in await commands_for(DeliverySettings.load(), home.blobs, event, find):
        run = await home.log.get(command.run)
        reason = refusal(run, command) if run and not is_revival(run, command) else None
        if is_repeat := await home.log.has_taken(command.run, command.id):
            reason = f"Run {command.run} has taken it already."
        if reason:
            structlog.get_logger().warning("ignored a command", reason=reason)
        if not reason or (command.written and not is_repeat):
            fitting.append(command)
    return fitting


def is_revival(run: Run | None, command: Command) -> bool:
    """Whether the command asks to go on with a run whose job was stopped while it worked."""
    return run is not None and run.status == "running" and isinstance(command, ResumeRun)
