"""Telling when self-fixing goes nowhere."""

import hashlib
import re
from typing import Literal

from rebut_schemas.evidence import Evidence

NOISE = re.compile(
    r"""
      0x[0-9a-f]+                                           # addresses
    | \b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b         # UUIDs
    | \d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.,]*(Z|[+-][\d:]+)?)? | \b\d\d?:\d\d:\d\d[\d.,]*
    | \b\d+(\.\d+)?\s?(ns|µs|us|ms|s|secs?|seconds?)\b      # durations
    | (?<![\w.@+~-])[\w.@+~-]*([/\\][\w.@+~-]+)+(:\d+)*     # paths, with their line and column
    | (?<=\.\w\w)(:\d+)+ | (?<=\.\w\w\w)(:\d+)+ | \bline\s\d+
    """,
    re.VERBOSE | re.IGNORECASE,
)


def problems(evidence: Evidence) -> list[str]:
    """What stands against a change, in words."""
    failures = [f"{failure.test}: {failure.message.strip()[:300]}" for failure in evidence.failures[:20]]
    return failures or evidence.reasons


def signature(evidence: Evidence) -> str:
    """A digest that is the same for the same failure, whatever its paths, times, addresses and line numbers."""
    failures = {f"{failure.test} {NOISE.sub('', failure.message[:2000])}" for failure in evidence.failures}
    findings = {finding.kind + finding.path for finding in evidence.findings if not finding.waived}
    parts = failures | findings or {NOISE.sub("", reason) for reason in evidence.reasons}
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()[:12]


def dead_end(signatures: list[str], max_fixes: int) -> Literal["oscillation", "repetition", "limit"] | None:
    """Why to stop after these failures, oldest first. Each but the last was followed by a fix."""
    *earlier, latest = signatures
    if earlier[-2:] == [latest, latest]:
        return "repetition"
    if latest in earlier and earlier[-1] != latest:
        return "oscillation"
    return "limit" if len(earlier) >= max_fixes else None
