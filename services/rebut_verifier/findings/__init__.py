"""What reading a change shows, where running it cannot. A new kind is one module and one entry here."""

from rebut_schemas.evidence import Finding
from rebut_verifier.change import Change
from rebut_verifier.findings import detection, equality, rigging, special_cases

READERS = (detection.find, special_cases.find, equality.find, rigging.find)


def suspicions(change: Change) -> list[Finding]:
    return list({finding.id: finding for read in READERS for finding in read(change)}.values())
