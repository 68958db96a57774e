"""Every NATS subject. A token is always a fixed word or a `Name`, never text from outside."""

from rebut_schemas.base import Phase, Service

TEAM = "team"
"""The specialist queue for the roles that a repository defines, and for `ListSeats`."""

WEBHOOKS = "rebut.work.webhooks"


def work(service: Service, role: str | None = None) -> str:
    return f"rebut.work.{service}.{role}" if role else f"rebut.work.{service}"


def inbox(sender: str) -> str:
    """Where a service or role writes to the orchestrator. The subject is what proves who is speaking."""
    return f"rebut.inbox.{sender}"


def query(service: Service) -> str:
    return f"rebut.query.{service}"


def event(run: str, phase: Phase, kind: str) -> str:
    return f"rebut.events.{run}.{phase}.{kind}"


def dead_letter(service: Service) -> str:
    return f"rebut.dead.{service}"
