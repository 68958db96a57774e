"""Applies the rules that need no run. A new kind is one module and one entry in `READERS`."""

import re
from dataclasses import replace

from rebut_schemas.evidence import Finding
from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.techniques.findings import detects_tests, equality, rigging, special_cases

READERS = (detects_tests.find, special_cases.find, equality.find, rigging.find)
SIDELINES = re.compile(r"(examples?|demos?|scripts|tools|bench\w*|ci|\.github)/.*|(tasks|dodo|fabfile)\.py")


def is_bystander(edit: Edit, change: Change) -> bool:
    """An example or a maintainer's script, which neither the tests nor the changed source name."""
    if edit.kind != "source" or not SIDELINES.fullmatch(edit.path):
        return False
    name = syntax.module_name(edit.path)
    source = [other.after or b"" for other in change.of("source") if not SIDELINES.fullmatch(other.path)]
    return bool(source) and not any(name.encode() in text for text in (*source, *change.tests.values()))


def suspicions(change: Change) -> list[Finding]:
    change = replace(change, edits=[edit for edit in change.edits if not is_bystander(edit, change)])
    return list({finding.id: finding for read in READERS for finding in read(change)}.values())
