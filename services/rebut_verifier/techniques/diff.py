"""Reads the change for code that serves the tests rather than its users."""

import asyncio

from rebut_verifier.techniques.base import Contribution, Verification
from rebut_verifier.techniques.findings.reading import suspicions


async def apply(verification: Verification) -> Contribution:
    # A large diff must not hold up the bus's heartbeats.
    return Contribution(findings=await asyncio.to_thread(suspicions, verification.change))
