"""Secrets in what is about to leave Rebut."""

import os
import re
from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel

from rebut_shared.errors import RebutError

Record = TypeVar("Record", bound=BaseModel)

PATTERNS = {
    "a GitHub token": r"\bgh[pousr]_[A-Za-z0-9_.-]{36,}|\bgithub_pat_\w{40,}",
    "a GitLab token": r"\bgl(?:pat|dt|rt|ptt|cbt|oas)-[\w.-]{20,}",
    "a model provider's key": r"\bsk-(?:ant|proj|svcacct|admin)-[\w-]{32,}|\bsk-[A-Za-z0-9]{48}\b",
    "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b(?<!EXAMPLE)",
    "a Google API key": r"\bAIza[\w-]{35}",
    "an Atlassian token": r"\bATATT3[\w=-]{100,}",
    "a Slack token": r"\bxox[abeprs]-\d[\w-]{20,}",
    "a Stripe key": r"\b[rs]k_live_[A-Za-z0-9]{20,}",
    "a package registry's token": r"\bnpm_[A-Za-z0-9]{36}\b|\bpypi-AgE[\w-]{50,}",
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n)*[\w+/=:, -]{20}[\w+/=\s]*",
}
SECRET_VARIABLE = re.compile(r"(?:API_KEY|TOKEN|SECRET|PASSWORD)$")
MIN_SECRET_CHARS = 16
"""A shorter value, such as `dummy` for a local model server, turns up in honest text."""


class Leaks:
    """Knows the common forms of secrets, the ones that it is given, and those in this process's variables."""

    def __init__(self, own: Iterable[str] = ()) -> None:
        values = {*own, *(value for name, value in os.environ.items() if SECRET_VARIABLE.search(name))}
        exact = "|".join(re.escape(value) for value in values if len(value) >= MIN_SECRET_CHARS)
        self.patterns = {"one of Rebut's own credentials": exact} | PATTERNS if exact else PATTERNS

    def block(self, where: str, text: str, already_public: str = "") -> None:
        for kind, pattern in self.patterns.items():
            if any(secret not in already_public for secret in re.findall(pattern, text)):
                raise RebutError(
                    f"Nothing was delivered, because {where} holds what looks like {kind}.",
                    "Revoke it if it is real. Then start a new run, with an issue that says to leave it out.",
                )

    def redact(self, text: str) -> str:
        for pattern in self.patterns.values():
            text = re.sub(pattern, "(secret removed)", text)
        return text

    def redact_record(self, record: Record) -> Record:
        def redacted(value: object) -> object:
            if isinstance(value, dict):
                return {key: redacted(each) for key, each in value.items()}
            if isinstance(value, list):
                return [redacted(each) for each in value]
            return self.redact(value) if isinstance(value, str) else value

        return record.model_validate(redacted(record.model_dump()))
