"""Where a cluster's NATS and MongoDB are, and how `rebut serve` behaves."""

from typing import Literal

from pydantic import Field, SecretStr

from rebut_schemas.base import Service
from rebut_shared.errors import RebutError
from rebut_shared.settings import Section, Settings


class Nats(Section):
    url: SecretStr | None = None
    """One address, or several with commas between them."""
    passwords: dict[Service, SecretStr] = {}
    """Each service signs in under its own name. One without a password uses what the address holds, if anything."""
    replicas: int = Field(1, ge=1, le=5)


class Mongodb(Section):
    url: SecretStr | None = None


class Serve(Section):
    host: str = "127.0.0.1"
    port: int = Field(9420, ge=0, le=65535)
    """For probes and metrics."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    drain_seconds: float = Field(25, ge=0)
    heartbeat_seconds: float = Field(5, ge=0.25)
    """Must be the same for every service."""
    keep_days: float = Field(30, ge=2, le=36_500)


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
