"""Reads the change for code that serves the tests rather than its users."""

import asyncio

from rebut_schemas.evidence import NotRun
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change
from rebut_verifier.techniques.base import Contribution, Verification
from rebut_verifier.techniques.findings.reading import suspicions


async def apply(verification: Verification) -> Contribution:
    # A large diff must not hold up the bus's heartbeats.
    return await asyncio.to_thread(read, verification.change)


def read(change: Change) -> Contribution:
    unread = [edit.path for edit in change.edits if edit.after and syntax.grammar(edit.path) and not edit.new]
    why = "The file is binary, too large or too deeply nested."
    return Contribution(
        findings=suspicions(change), not_run=[NotRun(what=f"the findings in {path}", why=why) for path in unread]
    )
