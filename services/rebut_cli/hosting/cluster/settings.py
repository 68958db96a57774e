"""Where a cluster's NATS and MongoDB are, and how `rebut serve` behaves."""

import ssl
from functools import cached_property
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from rebut_schemas import subjects
from rebut_schemas.base import Name, Service
from rebut_shared.bus.access import Access, tls_context
from rebut_shared.errors import RebutError
from rebut_shared.settings import OwnPath, Section, Settings
from rebut_specialist.roles import role_names

ROLES = [*role_names(), subjects.TEAM]
USERS = [*(service for service in get_args(Service) if service != "specialist"), *ROLES]
NOTIFIER = "notifier"
"""A subscriber, with no user on the bus."""
ENCRYPTED = ("tls://", "wss://")

User = Annotated[Name, BeforeValidator(lambda name: name.replace("_", "-"))]
"""A variable's name cannot hold a dash."""


class Nats(Section):
    url: SecretStr | None = None
    """One address, or several with commas between them. With `tls://`, a server without TLS is refused."""
    passwords: dict[User, SecretStr] = {}
    """By service or role, which signs in under its own name. In a variable, write `test-engineer` as `TEST_ENGINEER`.

    One that has neither this nor a credentials file signs in as the address says.
    """
    credentials: dict[User, OwnPath] = {}
    """By service or role, a NATS credentials file, with a user's JWT and seed. It is read at the start."""
    ca_file: OwnPath | None = None
    """The certificates to trust for `tls://`, in PEM, in place of the system's."""
    cert_file: OwnPath | None = None
    """A client certificate in PEM, for a server that asks for one."""
    key_file: OwnPath | None = None
    """Its key, unless that file holds it."""
    subscribers: dict[User, SecretStr] = {}
    """By subscriber, an address that signs in to its NATS account, where the orchestrator keeps a copy of the events.

    In `passwords` and `credentials`, that user is `relay-NAME`. The notifier reads its copy as `notifier`.
    """
    subscriber_mib: int = Field(1024, ge=1)
    """The size of each copy. Its oldest events give way, as do those older than `serve.keep_days`."""
    replicas: int = Field(1, ge=1, le=5)
    """The copies of each stream, which the orchestrator creates."""

    @model_validator(mode="after")
    def refuse_what_would_not_apply(self) -> Self:
        known = [*USERS, NOTIFIER, *(f"relay-{name}" for name in self.subscribers)]
        if unknown := sorted({*self.passwords, *self.credentials}.difference(known)):
            raise ValueError(f"there is no user {unknown[0]}, only {', '.join(known)}")
        if both := sorted(self.passwords.keys() & self.credentials):
            raise ValueError(f"{both[0]} has both a password and a credentials file")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        urls = [url.get_secret_value() for url in (self.url, *self.subscribers.values()) if url]
        if (self.ca_file or self.cert_file) and not any(url.startswith(ENCRYPTED) for url in urls):
            raise ValueError("ca_file and cert_file need an address that starts with tls://")
        return self

    @cached_property
    def tls(self) -> ssl.SSLContext:
        return tls_context(self.ca_file, self.cert_file, self.key_file)

    def access(self, url: str, user: str) -> Access:
        password = self.passwords[user].get_secret_value() if user in self.passwords else None
        return Access(url, user, password, self.credentials.get(user), self.tls if url.startswith(ENCRYPTED) else None)

    def relays(self) -> list[Access]:
        return [self.access(url.get_secret_value(), f"relay-{name}") for name, url in self.subscribers.items()]


class Mongodb(Section):
    url: SecretStr | None = None
    """For the orchestrator and priors. The database is `rebut`, unless the address names another."""


class Serve(Section):
    host: str = "127.0.0.1"
    """Where probes and metrics are served."""
    port: int = Field(9420, ge=0, le=65535)
    """Their port."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least that is logged, as JSON on standard error."""
    drain_seconds: float = Field(25, ge=0)
    """How long work in flight may take to finish after SIGTERM."""
    heartbeat_seconds: float = Field(5, ge=0.25)
    """After four missed heartbeats, work goes to another replica. Give every service the same value."""
    keep_days: float = Field(30, ge=2, le=36_500)
    """How long the events and blobs of a run that has ended stay in NATS. At least 2."""


class ClusterSettings(Settings):
    nats: Nats = Nats()
    mongodb: Mongodb = Mongodb()
    serve: Serve = Serve()

    def url(self, server: Literal["nats", "mongodb"]) -> str:
        if not (url := self.nats.url if server == "nats" else self.mongodb.url):
            raise RebutError(
                f"A cluster needs {server}, and none is named.",
                f"Set REBUT_{server.upper()}__URL, or use `rebut up` to run everything in one process.",
            )
        return url.get_secret_value()


def what_to_check(access: Access) -> str:
    """The next step for a user that NATS does not let in."""
    name = access.user.upper().replace("-", "_")
    address = "URL" if access.user in USERS else f"SUBSCRIBERS__{name.removeprefix('RELAY_')}"
    return f"Check REBUT_NATS__{address} and {access.credentials or f'REBUT_NATS__PASSWORDS__{name}'}."
