"""Holds what a run claims against what really happened: the commits' contents, and what each party answered.

It uses none of the orchestrator's code or private state, only the record that a reviewer is given.
"""

from rebut_schemas import replies, results
from tests.orchestrator.repository import BASE, OLD_TESTS, TREES, name_in

CLAIMS = {
    *("proven", "preserved", "follow-up", "already holds", "old test excused", "frozen test replaced"),
    *("mended, executed", "mended, cited", "mended, ruled", "text revised", "finding gone"),
    *("adds-tests", "steadies", "faster", "unverified", "probe mended"),
    *("lifted", "dismissed", "left open"),
}


def audit(world):
    """Asserts every claim that the run made, and yields the kind of each."""
    for position, (request, _) in enumerate(world.answers):
        if request.type == "deliver":
            past = Past(world.answers[:position], request.state)
            yield from past.change()
            for entry in request.state.objections:
                yield from past.objection(entry)
    if world.state.stop and world.state.stop.kind == "nothing-to-change" and not world.state.pull_request:
        targets = {validation.target for validation in world.state.validations}
        assert targets <= Past(world.answers, world.state).allowed("already-holds", world.state.workspace.commit)
        assert {item.id for item in world.state.spec.definition_of_done} <= {
            v.criterion for v in world.state.validations
        }
        yield "already holds"


class Past:
    def __init__(self, answers, run):
        self.run, self.commit = run, run.workspace.commit
        self.tree = TREES[self.commit]
        self.answers = answers
        self.turns = [(request, answer.reply) for request, answer in answers if isinstance(answer, results.Replied)]
        self.rulings = [
            (request, entry, ruling.outcome)
            for request, reply in self.turns
            if isinstance(reply, replies.Judgement)
            for ruling in reply.rulings
            for entry in request.brief.objections
            if entry.id == ruling.subject
        ]

    def allowed(self, kind, commit=None):
        """The ids that a mediator was shown and let through, after the Challengers had been shown them."""
        challenged = [
            entry.weakening for turn, _ in self.turns if turn.side == "challenger" for entry in turn.brief.objections
        ]
        return {
            name
            for request, entry, outcome in self.rulings
            if entry.weakening and entry.weakening.kind == kind and outcome != "upheld"
            if commit in (None, request.workspace.commit)
            if entry.weakening in challenged or not self.run.options.debate
            for name in entry.weakening.ids
        }

    def sent_back(self):
        """The tests that a ruling had the test-engineer change."""
        upheld = [entry for _, entry, outcome in self.rulings if outcome == "upheld"]
        refused = [entry.weakening for entry in upheld if entry.weakening]
        disputed = {test for entry in upheld if entry.dispute for test in entry.dispute.tests}
        return disputed, {name for each in refused if each.kind == "changed-expectations" for name in each.ids}

    def ancestors(self):
        commit = self.commit
        while commit:
            yield commit
            commit = TREES[commit].parent

    def change(self):
        run, tree, base = self.run, self.tree, TREES[BASE]
        assert run.milestones[-1].workspace.commit == run.evidence.head == self.commit
        assert run.evidence in [answer.evidence for _, answer in self.answers if answer.type == "change-verified"]
        assert all(tree.outcome(test) == "passed" for test in tree.tests)
        for item in run.spec.definition_of_done:
            is_met = any(each.criterion == item.id and each.met for each in run.evidence.validations)
            assert is_met or run.evidence.verdict == "unverified"
        yield run.evidence.verdict
        yield from self.claims()

        disputed, restored = self.sent_back()
        for test in OLD_TESTS:
            if test not in tree.mended or test in tree.altered_since(base):
                assert test in disputed | self.allowed("changed-expectations", self.commit)
                yield "old test excused"

        replaced, ancestors = self.allowed("replaced-tests"), set(self.ancestors())
        last_start = max(n for n, (request, _) in enumerate(self.answers) if request.type == "take-snapshot")
        for position, (request, _) in enumerate(self.answers):
            if request.type == "verify-change" and request.workspace.commit in ancestors:
                for test in tree.altered_since(TREES[request.workspace.commit]):
                    assert test in replaced | disputed | restored
                    yield "frozen test replaced"
                was_abandoned = position < last_start and request.workspace.commit == request.delivered
                for each in request.declarations.validations if not was_abandoned else []:
                    is_due = any(item.id == each.criterion for item in run.spec.definition_of_done)
                    if is_due and each not in run.evidence.declarations.validations:
                        assert any(name.startswith(f"{each.criterion}: {each.kind} {each.target}") for name in replaced)

        earlier = TREES[run.pull_request.commit] if run.pull_request else base
        assert tree != earlier
        is_needed = any(tree.outcome(test, earlier) == "failed" for test in tree.tests)
        is_needed |= run.spec.kind == "steadies" and not run.pull_request
        if tree.source != earlier.source and run.evidence.verdict == "unverified":
            assert "a.py" in self.allowed("untestable", self.commit)
        elif tree.source != earlier.source and (not is_needed or run.evidence.verdict == "preserved"):
            assert "a.py" in self.allowed("preserved-behaviour", self.commit)
        if run.pull_request:
            yield "follow-up"

    def claims(self):
        """A proven change has a test that needed it, or the claim of its kind, which this commit bears out."""
        kind, evidence = self.run.spec.kind, self.run.evidence
        assert (evidence.verdict == "unverified") == (kind == "untestable")
        assert all(self.tree.bears_out(claim.kind, claim.target) for claim in evidence.claims)
        if kind in ("adds-tests", "steadies", "faster"):
            assert (evidence.verdict, {claim.kind for claim in evidence.claims}) == ("proven", {kind})
            yield kind
        elif evidence.verdict == "proven" and not evidence.claims:
            assert any(self.tree.outcome(test, TREES[BASE]) == "failed" for test in self.tree.tests)

    def checks(self, entry, commit):
        """What the verifier said of an objection's own proof on a commit."""
        return [
            next((result.outcome for result in answer.proofs if result.objection == entry.id), "not-run")
            for request, answer in self.answers
            if answer.type == "proofs-checked" and request.workspace.commit == commit
            if any((each.objection, each.proof) == (entry.id, entry.proof) for each in request.proofs)
        ]

    def objection(self, entry):
        lifts = [request for request, each, outcome in self.rulings if each.id == entry.id and outcome != "upheld"]
        if entry.status == "accepted" and (entry.proof or entry.finding):
            yield self.mend(entry, [request for request in lifts if request.workspace.commit == self.commit])
        elif entry.status in ("rejected", "compromised"):
            yield self.lift(entry, lifts)
        elif entry.status == "dismissed" and entry.result:
            assert "gone" in self.checks(entry, entry.result.commit)
            yield "dismissed"
        elif entry.status == "dismissed" and entry.proof:
            twin = next(other for other in self.run.objections if f" {other.id} " in entry.outcome)
            if twin.status == "dismissed" and twin.result:
                assert twin.result.commit == entry.commit
        elif entry.status == "deferred":
            assert entry.severity != "critical"
            yield "left open"
        else:
            assert entry.status in ("accepted", "dismissed"), "an objection is still open"

    def mend(self, entry, lifts):
        if entry.target == "text":
            assert entry.closed_by == "ruled"
            assert any(request.brief.writeup.summary == self.run.writeup.summary for request in lifts)
            return "text revised"
        if entry.closed_by == "ruled":
            assert lifts
            assert entry.finding or entry.proof.kind == "quotation" or "not-run" in self.checks(entry, self.commit)
            return "mended, ruled"
        if entry.finding:
            assert entry.finding not in self.tree.tricks
            assert not self.run.evidence.not_run
            return "finding gone"
        assert entry.closed_by == ("cited" if entry.proof.kind == "quotation" else "executed")
        assert name_in(entry.proof) in self.tree.mended
        assert "gone" in self.checks(entry, self.commit)
        return "probe mended" if entry.proof.kind == "probe" else f"mended, {entry.closed_by}"

    def lift(self, entry, lifts):
        stances = {
            response.stance
            for _, reply in self.turns
            for response in getattr(reply, "responses", [])
            if response.objection == entry.id
        }
        is_disputed = entry.proof and entry.proof.kind == "test" and entry.proof.test in self.sent_back()[0]
        if entry.closed_by != "ruled":
            assert (entry.severity, entry.status, "compromise" in stances) == ("minor", "compromised", True)
        elif not is_disputed:
            assert lifts
            has_failed = entry.proof and entry.proof.kind != "quotation" and entry.result.outcome == "reproduced"
            assert stances or not has_failed or entry.replay or entry.target == "text"
        return "lifted"
