"""Finds secrets in text and masks them, as that text leaves the sandbox, a model or a person.

Masked text is for readers. Whatever decides a verdict or ends up in a file is worked out from the text as it was.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, TypeVar

from pydantic import BaseModel

Record = TypeVar("Record", bound=BaseModel)

MASK = "(secret removed)"
ANY_MASK = re.compile(r"\(secret (?:\d{1,6} )?removed\)")
"""Within one turn, a role sees each secret under a number of its own."""

# Each starts with a fixed text, which the engine finds much faster than a word's boundary.
TOKENS = {
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9_.-]{36,}(?<!\.)|github_pat_\w{40,}",
    "a GitLab token": r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w.-]{20,}(?<!\.)",
    "a model provider's key": r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{32,}|[A-Za-z0-9]{48}\b)",
    "an AWS access key": r"A[KS]IA[A-Z0-9]{16}\b(?<!EXAMPLE)",
    "a Google API key": r"AIza[\w-]{35}",
    "an Atlassian token": r"ATATT3[\w=-]{100,}",
    "a Slack token": r"xox[abeprs]-\d[\w-]{20,}",
    "a Stripe key": r"sk_live_[A-Za-z0-9]{20,}|rk_live_[A-Za-z0-9]{20,}",
    "a package registry's token": r"npm_[A-Za-z0-9]{36}\b|pypi-AgE[\w-]{50,}",
}
TOKEN_PATTERNS = {kind: re.compile(pattern) for kind, pattern in TOKENS.items()}
STARTS_A_WORD = re.compile(r"(?:^|\W|\\[nrt]|\[[\d;]*m|%[\dA-F]{2})\Z")
"""What comes before a token: also a line break as `repr` shows it, a colour, or an escape in an address."""

KEY_HEADER = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:(?:\\n|\W){1,9}[\w-]+: [^\n\\]{1,80}){0,4}")
MARGIN = r"(?:\\[nr]|\W|E ){1,60}"
"""What stands between the lines of a key in a string, a diff or a traceback."""
KEY_LINE = re.compile(
    rf"{MARGIN}(?<!\\)([A-Za-z0-9/](?:[A-Za-z0-9+/]{{19,}}={{0,2}}|[A-Za-z0-9+/]+={{0,2}}(?={MARGIN}END )))"
)

PASSWORD = "a password in an address"
USER = r"[^\s/:\[\"'`]{0,128}"
LOGINS = (
    re.compile(rf"://(?P<user>{USER}):(?!\d+[?#])(?P<secret>[^\s/\"'`]{{1,512}})@(?!sha256:)(?=[\w\[${{/\u200b])"),
    # People do not escape the slash in a password. What follows a port or a drive's letter is a path.
    re.compile(
        r"://(?P<user>[\w.%-]{0,128}):(?!\d+[/?#]|[/\\])(?P<secret>(?:(?!://)[^\s@\"'`]){1,512})@(?!sha256:)(?=\w)"
    ),
    re.compile(r"://(?P<secret>[A-Za-z0-9]{32,512})(?P<user>:(?:x-oauth-basic)?)?@"),
)
ADDRESS = re.compile(r"://[^\s\"'`<>]{1,4000}")
PARAMETER = re.compile(
    r"[?&;](?:\w{0,20}(?:password|passwd|secret)|pwd|(?:access_|private_|auth_)?token|api_?key|sig|x-amz-signature)="
    r"(?P<secret>[^&;#()]+)",
    re.IGNORECASE,
)
PLACEHOLDER = re.compile(
    r".{0,3}|[*x.\\]+|\$?\{.*\}|<.*>|\[.*\]|\$(?-i:[A-Z_]+)|%\(\w+\)s|redacted"
    r"|(?:my|your)?[_-]?(?:pass(?:word|wd)?|secret|token|changeme|test)",
    re.IGNORECASE,
)

OWN = "one of Rebut's own credentials"
SECRET_VARIABLE = re.compile(r"(?:API_KEY|ACCESS_KEY|PRIVATE_KEY|STATE_KEY|TOKEN|SECRET|PASSWORD)$|__ADDRESSES__")
SECRET_GRANT = re.compile(r"(?:^|_)(?:\w*KEY|TOKEN|SECRET|\w*PASSWORD|PASSWD|PASS|PWD|AUTH|CREDENTIALS?)(?:_|$)")
MIN_SECRET_CHARS = 16
"""A shorter value, such as `dummy` for a local model server, turns up in honest text."""
UNLIKE_A_WORD = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8,}")

EXECUTED = {
    "TestProof": {"content"},
    "CommandProof": {"command", "output_contains"},
    "ProbeProof": {"command"},
    "TestPlan": {"example"},
    "Validation": {"text"},
    "ValidationResult": {"text"},
    "Declarations": {"faster", "probes"},
    "RecipeDraft": {"recipe"},
    "Workspace": {"recipe"},
    "Evidence": {"recipe"},
}
"""By model, the fields that a role writes for the verifier to run or to find. A mask would change the result."""


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


class Masker:
    """Knows the common forms of secrets, the ones that it is given, and those in this process's variables."""

    granted: ClassVar[set[str]] = set()
    """The names of the variables that this process has let into a sandbox."""

    def __init__(self, own: Iterable[str] = ()) -> None:
        values = {*own, *(os.environ[name] for name in os.environ if SECRET_VARIABLE.search(name))}
        lent = {os.environ.get(name, "") for name in self.granted if SECRET_GRANT.search(name.upper())}
        self._own = {value.strip() for value in values | lent if len(value.strip()) >= MIN_SECRET_CHARS}
        self._own |= set(filter(UNLIKE_A_WORD.fullmatch, lent))

    def find(self, text: str) -> list[Secret]:
        """In order, and with none inside another."""
        found: list[Secret] = []
        for secret in sorted(self._candidates(text), key=lambda each: (each.start, each.kind == PASSWORD, -each.end)):
            if not found or secret.start >= found[-1].end:
                found.append(secret)
            elif secret.end > found[-1].end:
                found[-1] = found[-1]._replace(end=secret.end)
        return found

    def mask(self, text: str, mark: Callable[[str], str] = lambda _: MASK) -> str:
        pieces, done = [], 0
        for start, end, _ in self.find(text):
            pieces += [text[done:start], mark(text[start:end])]
            done = end
        return "".join([*pieces, text[done:]])

    def mask_record(self, record: Record) -> Record:
        """A copy with every text masked, except those that are `EXECUTED`."""
        kept = _executed(record)
        return record.model_copy(
            update={name: new for name, old in record if name not in kept and (new := self._masked(old)) != old}
        )

    def _masked(self, value: Any) -> Any:
        match value:
            case str():
                return ANY_MASK.sub(MASK, self.mask(value))
            case list():
                return [self._masked(each) for each in value]
            case dict():
                return {key: self._masked(each) for key, each in value.items()}
            case BaseModel():
                return self.mask_record(value)
        return value

    def _candidates(self, text: str) -> Iterator[Secret]:
        for value in self._own:
            if value in text:
                yield from (Secret(*found.span(), OWN) for found in re.finditer(re.escape(value), text))
        for kind, pattern in TOKEN_PATTERNS.items():
            for found in pattern.finditer(text):
                if STARTS_A_WORD.search(text[max(found.start() - 16, 0) : found.start()]):
                    yield Secret(*found.span(), kind)
        if "PRIVATE KEY" in text:
            yield from _key_lines(text)
        if "://" in text:
            yield from _passwords(text)


def _key_lines(text: str) -> Iterator[Secret]:
    """Line by line, so that a file keeps its line numbers, and a diff or a traceback its margin."""
    for header in KEY_HEADER.finditer(text):
        line = KEY_LINE.match(text, header.end())
        if line and not re.search(r"\d|^MI", line[1]):  # it is code that names the header
            continue
        while line:
            yield Secret(*line.span(1), "a private key")
            line = KEY_LINE.match(text, line.end())


def _passwords(text: str) -> Iterator[Secret]:
    logins = [found for pattern in LOGINS for found in pattern.finditer(text)]
    parameters = [found for address in ADDRESS.finditer(text) for found in PARAMETER.finditer(text, *address.span())]
    for found in logins + parameters:
        if not PLACEHOLDER.fullmatch(found["secret"]) and found["secret"] != found.groupdict().get("user"):
            yield Secret(*found.span("secret"), PASSWORD)


def mask(text: str) -> str:
    return text and Masker().mask(text)


def mask_bytes(output: bytes) -> bytes:
    """Every other byte stays as it is, whatever the encoding."""
    return mask(output.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def mask_record(record: Record) -> Record:
    return Masker().mask_record(record)


def as_seen(text: str, beside: str) -> str:
    """The text as it has to be compared with words that may have been copied from its masked form."""
    return mask(text) if MASK in beside else text


def executed_texts(value: Any) -> Iterator[str]:
    """What `mask_record` leaves as it is."""
    if isinstance(value, list):
        for each in value:
            yield from executed_texts(each)
    elif isinstance(value, BaseModel):
        for name, each in value:
            if name not in _executed(value):
                yield from executed_texts(each)
            else:
                yield from each if isinstance(each, list) else [each]


def _executed(record: BaseModel) -> set[str]:
    is_timed = vars(record).get("kind") in ("benchmark", "faster")  # then its target is a command
    return EXECUTED.get(type(record).__name__, set()) | ({"target"} if is_timed else set())
