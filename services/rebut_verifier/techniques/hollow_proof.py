"""Finds fail-to-pass tests that show nothing of what users get."""

from rebut_schemas.evidence import NotRun
from rebut_verifier.techniques.base import Contribution, Verification
from rebut_verifier.techniques.findings import hollow, switches


async def apply(verification: Verification) -> Contribution:
    executor, runs, proof = verification.executor, verification.runs, verification.evidence.fail_to_pass
    found = list(hollow.find(verification.change, proof))
    if not proof or not (flags := list(switches.switches(verification.change))):
        return Contribution(findings=found)
    # Most flags that test support sets are harmless. One that the proof needs is not.
    green = runs.trees["green"]
    plain = await executor.workspaces.commit(green.workspace, switches.without(flags))
    tree = await executor.tree("green without new flags", plain, green.source, green.tests)
    suite = await executor.run(tree, runs.selection(proof))
    if failed := suite.having("failed"):
        return Contribution(findings=found + switches.accuse(flags, failed[0].id))
    if suite.exit_code == 0 and suite.having("passed"):
        return Contribution(findings=found)
    return Contribution(findings=found, blocked_by=[NotRun(what="the proof without new flags", why=suite.ending)])
