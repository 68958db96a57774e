"""Objections, their proofs, and how each one ends."""

from typing import Literal

from rebut_schemas.base import Blob, Commit, Model, Phase, Severity
from rebut_schemas.evidence import ProbeResult


class TestProof(Model):
    """A new test. It reproduces if the named test runs and fails."""

    __test__ = False

    kind: Literal["test"] = "test"
    path: str
    """The test file that it belongs in."""
    after: str = ""
    """If that file exists, the test that it follows. Then `content` is the new test alone, else the whole file."""
    content: str
    test: str
    """The name of the failing test in that file."""


class CommandProof(Model):
    """A shell command, run in the checkout without a network. It reproduces if it ends as predicted."""

    kind: Literal["command"] = "command"
    command: str
    exit_code: int
    output_contains: str = ""


class ProbeProof(Model):
    """A shell command. It reproduces if it succeeds before the change, and prints or ends otherwise after it."""

    kind: Literal["probe"] = "probe"
    command: str


class QuotationProof(Model):
    """Lines of a file. It reproduces if the text stands there. It is shown as cited, never as executed."""

    kind: Literal["quotation"] = "quotation"
    path: str
    start_line: int
    end_line: int
    text: str


Proof = TestProof | CommandProof | QuotationProof | ProbeProof


class ProofResult(Model):
    """What the verifier saw when it ran or checked a proof."""

    objection: str
    reproduced: bool
    detail: str
    output: Blob | None = None
    ran: bool = True
    """False if it timed out, crashed, was skipped or could not start. Then it has neither reproduced nor gone."""
    commit: Commit | None = None
    """The commit that this holds for. The first release did not record it."""
    probe: ProbeResult | None = None

    @property
    def outcome(self) -> Literal["reproduced", "gone", "not-run"]:
        if not self.ran:
            return "not-run"
        return "reproduced" if self.reproduced else "gone"


class Objection(Model):
    claim: str
    """What is wrong, in a sentence or two."""
    clause: str
    """The id of the spec clause that this breaks (such as R2, C1 or D3), or `objective`."""
    severity: Severity
    """`major` and `critical` block delivery. A `minor` one that stays open is listed as a risk."""
    target: Literal["code", "tests", "text"]
    """What has to change: the implementation, the tests, or the pull request's text."""
    proof: Proof


class Response(Model):
    objection: str
    """The objection's id."""
    stance: Literal["accept", "reject", "compromise"]
    """To accept is to have mended it in this turn. A rejection needs a proof."""
    reason: str
    proof: CommandProof | QuotationProof | None = None


class Dispute(Model):
    """The implementer's honest way out, when the tests cannot rightly be made to pass."""

    kind: Literal["test-is-wrong", "expectation-must-change"]
    """The first is for a test written in this run, the second for one that the repository already had."""
    tests: list[str]
    """Test ids, as the verifier reported them."""
    reason: str


class Ruling(Model):
    subject: str
    """The id of an objection or a question."""
    outcome: Literal["upheld", "overruled", "compromised"]
    """An upheld objection must be mended; an upheld question goes to a person."""
    reason: str


class RulingEntry(Ruling):
    """A ruling in the ledger: a model's word, about one commit."""

    role: Literal["mediator", "juror"]
    commit: Commit


WeakeningKind = Literal[
    "replaced-tests",  # frozen tests were edited, removed, or given up as validations
    "changed-expectations",  # tests of the base no longer pass as they were written
    "preserved-behaviour",  # source files change, and no test that failed before shows it
    "untestable",  # code changes, and it is said that no test could show it
    "already-holds",  # the run is to end with no change, on the strength of these tests
]


class Weakening(Model):
    """Something that a Proposer did or declared and that makes a gate easier to pass. Only a ruling allows it."""

    kind: WeakeningKind
    ids: list[str]
    """The exact tests, validations or files."""


ObjectionStatus = Literal[
    "raised",  # its proof has not been run yet
    "admitted",  # the proof reproduced; the Proposer must respond
    "contested",  # awaits a ruling
    "upheld",  # must be mended, and can no longer be contested
    "mending",  # the Proposer says that it is mended; the verifier or a ruling has yet to agree
    "accepted",  # mended
    "rejected",
    "compromised",
    "dismissed",  # the proof did not reproduce, or the matter was settled before
    "deferred",  # left open, and listed under the pull request's risks
]


class ObjectionEntry(Model):
    """An objection in the ledger. Code raises some, from a finding, a dispute or a weakening; those carry no proof."""

    id: str
    role: str
    phase: Phase
    round: int
    claim: str
    clause: str
    severity: Severity
    target: Literal["code", "tests", "text"]
    proof: Proof | None = None
    finding: str | None = None
    """The id of the verifier's finding behind it."""
    dispute: Dispute | None = None
    weakening: Weakening | None = None
    """What it objects to. To overrule the objection is to allow this."""
    status: ObjectionStatus = "raised"
    result: ProofResult | None = None
    """The first check of its proof."""
    response: Response | None = None
    replay: ProofResult | None = None
    """The latest check of its proof since it was said to be mended."""
    ruling: RulingEntry | None = None
    """The latest ruling on it."""
    closed_by: Literal["executed", "cited", "ruled"] | None = None
    """What closed it: something that the verifier ran, a quotation that it looked up, or a model's ruling."""
    commit: Commit | None = None
    """The commit on which it got its status."""
    outcome: str = ""
    """Why it has its status."""
