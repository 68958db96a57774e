"""How one user gets into a NATS server: its address, TLS, and a password or a credentials file."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from faststream.nats.security import NatsCredentials, NatsSecurity, NatsUserPassword, parse_security

from rebut_shared.errors import RebutError

CREDENTIALS = re.compile(r"BEGIN NATS USER JWT-*\s+([\w.-]+)\s.*BEGIN USER NKEY SEED-*\s+(SU[A-Z2-7]{56})\b", re.DOTALL)


@dataclass(frozen=True)
class Access:
    url: str = field(repr=False)
    """One address, or several with commas between them. With no password or file, it is they that sign in."""
    user: str
    password: str | None = field(default=None, repr=False)
    credentials: Path | None = None
    tls: ssl.SSLContext | None = None

    def security(self) -> NatsSecurity:
        if self.credentials:
            return NatsCredentials.from_raw(_read_credentials(self.credentials), ssl_context=self.tls)
        if self.password:
            return NatsUserPassword(self.user, self.password, ssl_context=self.tls)
        return NatsSecurity(ssl_context=self.tls)

    def options(self) -> dict[str, Any]:
        """The same as arguments of `nats.connect`."""
        return {"servers": self.url.split(","), **parse_security(self.security())}


def tls_context(authorities: Path | None, certificate: Path | None, key: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authorities)
    except OSError as error:
        raise RebutError(f"Cannot use {authorities}: {error}.", "It must hold certificates in PEM.") from error
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password="")  # else OpenSSL would ask on the terminal
    except OSError as error:
        next_step = "They must be PEM, belong together, and have no passphrase."
        raise RebutError(f"Cannot use {certificate} with the key in {key or 'it'}: {error}.", next_step) from error
    return context


def _read_credentials(file: Path) -> str:
    """In the one layout that nats-py can read. On some others, it never returns."""
    try:
        found = CREDENTIALS.search(file.read_text(encoding="utf-8", errors="replace"))
    except OSError as error:
        raise RebutError(f"Cannot read {file}: {error.strerror}.") from error
    if not found:
        raise RebutError(f"{file} does not hold a user's JWT and seed.", "Make it with `nsc generate creds`.")
    return f"BEGIN NATS USER JWT\n{found[1]}\nBEGIN USER NKEY SEED\n{found[2]}\n"
