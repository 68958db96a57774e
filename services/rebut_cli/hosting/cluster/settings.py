"""Where a cluster's NATS and MongoDB are, and how `rebut serve` behaves."""

from typing import Literal

from pydantic import Field, SecretStr

from rebut_schemas.base import Service
from rebut_shared.errors import RebutError
from rebut_shared.settings import Section, Settings


class Nats(Section):
    url: SecretStr | None = None
    """One address, or several with commas between them. With `tls://`, the connection is encrypted."""
    passwords: dict[Service, SecretStr] = {}
    """By service, which signs in under its own name (a role as `specialist`). Without one, it uses the address's."""
    replicas: int = Field(1, ge=1, le=5)
    """The copies of each stream, which the orchestrator creates."""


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
