"""Reads and shortens what runners say about a failure."""

import re

from rebut_schemas.evidence import TestFailure
from rebut_shared.wording import shorten_middle

DETAILED_FAILURES = 20
SHORTAGES = {
    "service": re.compile(
        r"[Cc]onnection refused|ConnectionRefused|ECONNREFUSED|Connect call failed|connection to server .* failed"
        r"|(?:[Cc]ould not|Can't|Cannot) connect to|ServerSelectionTimeout|DockerException"
    ),
    "network": re.compile(
        r"[Nn]etwork is unreachable|in name resolution|service not known|EAI_AGAIN|ENETUNREACH|ENOTFOUND"
        r"|no such host|Could not resolve host|UnknownHostException"
    ),
    "package": re.compile(r"No module named '\w+'|Cannot find (?:module|package) '[^./]|no required module provides"),
}


def error_in(message: str) -> str:
    """The error itself, without the code and the stack around it."""
    if "Traceback (most recent call last):" in message:
        lines = (line for line in message.splitlines() if not line.startswith(("  ", "Traceback")))
        return "\n".join(lines).strip() or message
    if error := re.search(r"^E +(.+)", message, re.MULTILINE):
        return error[1]
    return re.split(r"\n +at ", message)[0]


def shortage(message: str) -> str | None:
    """What a failed test says that it lacked: a service, the network or a package."""
    # Python's tracebacks quote source, in which any words may stand.
    errors = "\n".join(re.findall(r"^E +(.+)", message, re.MULTILINE)) or error_in(message)
    return next((name for name, pattern in SHORTAGES.items() if pattern.search(errors)), None)


def failures(messages: dict[str, str]) -> list[TestFailure]:
    """Names every failure. Past the first few, a line has to do for each."""
    return [
        TestFailure(test=test, message=shorten_middle(message, 2000 if index < DETAILED_FAILURES else 160))
        for index, (test, message) in enumerate(messages.items())
    ]


def tail(output: bytes) -> str:
    return output[-8000:].decode(errors="replace").strip()[-2000:]
