"""Reads and writes evidence files, and checks their claims against a new verification."""

from pathlib import Path

from pydantic import ValidationError

from rebut_schemas.evidence import ClaimResult, Evidence
from rebut_shared.errors import RebutError
from rebut_shared.files import write_atomically
from rebut_shared.masking import mask_record
from rebut_shared.settings import explain
from rebut_shared.wording import listed
from rebut_verifier.execution.test_ids import family


def read(file: Path) -> Evidence:
    try:
        evidence = Evidence.model_validate_json(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise RebutError(f"Cannot read {file}: {cause}.", "Name an evidence file that Rebut wrote.") from None
    # The first release declared an objection's test as a `test` even if it passed on the base. That is a kept test.
    unremarked = (each for each in evidence.validations if each.met and not each.detail)
    kept = {(each.criterion, each.target) for each in unremarked if each.before == "passed"}
    for each in evidence.declarations.validations:
        if each.kind == "test" and (each.criterion, each.target) in kept:
            each.kind = "kept-test"
    return mask_record(evidence)  # as the new evidence will be


def write(evidence: Evidence, file: Path) -> None:
    try:
        write_atomically(file, evidence.model_dump_json(indent=2).encode() + b"\n")
    except OSError as error:
        raise RebutError(f"Cannot write {file}: {error.strerror}.", "Name another file with --output.") from None


def is_met(claim: ClaimResult, evidence: Evidence) -> bool:
    return any(each.met and (each.kind, each.target) == (claim.kind, claim.target) for each in evidence.claims)


def broken_claims(claimed: Evidence, found: Evidence) -> list[str]:
    """Lists what the file says and the new runs do not bear out. It compares trees, since a squash changes commits."""
    broken = []
    if claimed.tree != found.tree:
        broken.append(f"The file is about the tree {claimed.tree[:12]}, and the head's is {found.tree[:12]}.")
    if claimed.base != found.base:
        broken.append(f"The file's base is {claimed.base[:12]}, and the merge base is {found.base[:12]}.")
    if claimed.verdict != found.verdict:
        broken.append(f"The file says {claimed.verdict}, and the verdict is now {found.verdict}.")
    met = {(each.criterion, each.target) for each in found.validations if each.met}
    passing = {check.name for check in found.checks if check.after == "passed"}
    # Rows are compared by their test, because some have a different id in every run.
    proven, weak = ({family(test) for test in tests} for tests in (found.fail_to_pass, found.unloadable_before))
    strong = [test for test in claimed.fail_to_pass if test not in claimed.unloadable_before]
    lost = {
        "No longer from fail to pass": [test for test in claimed.fail_to_pass if family(test) not in proven],
        "Said to fail on the base, but unloadable there": [test for test in strong if family(test) in weak],
        "No longer met": [
            each.criterion for each in claimed.validations if each.met and (each.criterion, each.target) not in met
        ],
        "Claims that are no longer met": [
            f"{each.kind} {each.target}".strip() for each in claimed.claims if each.met and not is_met(each, found)
        ],
        "Probes that print something else": [each.command for each in claimed.probes if each not in found.probes],
        "Checks that no longer pass": [
            check.name for check in claimed.checks if check.after == "passed" and check.name not in passing
        ],
    }
    return broken + [f"{claim}: {listed(names)}." for claim, names in lost.items() if names]
