"""Runs as the delivery service receives them, without the debate that leads there."""

from datetime import UTC, datetime

from rebut_delivery.deliver import Deliverer
from rebut_delivery.settings import DeliverySettings
from rebut_delivery.snapshot import take_snapshot
from rebut_schemas.budget import Charge, Usage
from rebut_schemas.evidence import Evidence, ValidationResult
from rebut_schemas.issue import Issue
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.replies import Writeup
from rebut_schemas.run import Milestone, Options, Run
from rebut_schemas.spec import Criterion, Spec
from rebut_schemas.work import TakeSnapshot
from rebut_schemas.workspace import Source
from tests.support.repos import make_workspaces

FILES = {"README.md": "# Shop\n", "shop.py": "def total(prices):\n    return 0\n"}
FIX = {"shop.py": "def total(prices):\n    return sum(prices)\n"}
TEST = "tests/test_shop.py::test_adds_prices"


def writeup(**changes):
    fields = {"title": "Add up the prices", "summary": "`total` now sums.", "look_first": [], "risks": []}
    return Writeup(**fields | changes)


def evidence(**changes):
    result = ValidationResult(criterion="D1", kind="test", target=TEST, before="failed", after="passed", met=True)
    fields = {"verdict": "proven", "base": "a" * 40, "head": "b" * 40, "tree": "c" * 40}
    return Evidence(**fields | {"fail_to_pass": [TEST], "validations": [result]} | changes)


def objection(status, kind="command", reproduced=True, ran=True, **changes):
    """An entry whose proof was checked on the evidence's head."""
    proof = {
        "command": {"kind": "command", "command": "./slow", "exitCode": 1},
        "quotation": {"kind": "quotation", "path": "shop.py", "startLine": 2, "endLine": 2, "text": "sum"},
    }.get(kind)
    result = proof and {"objection": "O1", "reproduced": reproduced, "ran": ran, "detail": "Seen.", "commit": "b" * 40}
    where = {"role": "security-analyst", "phase": "build", "round": 1, "clause": "R1", "target": "code"}
    fields = {"id": "O1", "claim": "It is slow.", "severity": "minor", "proof": proof, "result": result} | where
    return ObjectionEntry(status=status, **fields | changes)


def ruled(role="mediator", commit="b" * 40):
    ruling = {"subject": "O1", "outcome": "overruled", "reason": "Fine.", "role": role, "commit": commit}
    return {"closed_by": "ruled", "ruling": ruling}


def charge(role="implementer", side="proposer", model="openai:small", dollars=0.25, **changes):
    usage = Usage(calls=2, input_tokens=9000, output_tokens=1000, dollars=dollars)
    return Charge(role=role, phase="build", side=side, model=model, usage=usage, **changes)


def run_record(**changes):
    done = [Criterion(id="D1", text="The total is the sum of the prices.", check="A unit test.")]
    now = datetime.now(UTC)
    fields = {
        "run": "run-1",
        "title": "The total is always 0",
        "repo": "shop",
        "started": now,
        "updated": now,
        "issue": Issue(title="The total is always 0", text="It should be the sum."),
        "source": Source(location="shop"),
        "options": Options(),
        "specs": [Spec(objective="Sum the prices.", approach="Use sum.", definition_of_done=done)],
        "evidence": evidence(),
        "writeup": writeup(),
        "charges": [charge()],
    }
    run = Run(**fields | changes)
    return run.model_copy(update={"usage": sum((each.usage for each in run.charges), Usage())})


class Depot:
    """Takes one source through snapshots and deliveries, as the orchestrator would."""

    def __init__(self, folder, source, **settings):
        self.source = source
        self.settings = DeliverySettings(home=folder / "home", cache=folder / "cache", **settings)
        self.workspaces = make_workspaces(folder)
        self.cancelled = False
        self.before_push = []
        """Things to happen, once each, between the plan and the push."""

    async def snapshot(self, issue=None, **changes):
        request = TakeSnapshot(id="snapshot", run="run-1", source=self.source.model_copy(update=changes), issue=issue)
        return await take_snapshot(self.settings, self.workspaces, request)

    async def built(self, *parts, **changes):
        """A verified run with one milestone for each set of files."""
        taken = await self.snapshot()
        run = run_record(**{"source": self.source, "base_branch": taken.base_branch} | changes)
        run.workspace = taken.workspace
        for number, files in enumerate(parts or [FIX], 1):
            run = await self._extend(run, files, f"Part {number}" if len(parts) > 1 else None)
        return run

    async def followed_up(self, run, files):
        taken = await self.snapshot(base=run.workspace.base, head=run.pull_request.branch)
        return await self._extend(run.model_copy(update={"workspace": taken.workspace}), files, "Answer the review")

    async def deliver(self, run, history=None):
        async def is_cancelled(_):
            while self.before_push:
                self.before_push.pop()()
            return self.cancelled

        return await Deliverer(self.settings, self.workspaces, is_cancelled).deliver(run, history)

    async def delivered(self, run):
        return run.model_copy(update={"pull_request": (await self.deliver(run)).pull_request})

    async def _extend(self, run, files, title):
        contents = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        workspace = await self.workspaces.publish(await self.workspaces.commit(run.workspace, contents))
        proof = evidence(base=workspace.base, head=workspace.commit, tree=await self.workspaces.tree(workspace))
        milestones = [*run.milestones, Milestone(title=title, workspace=workspace)]
        return run.model_copy(update={"workspace": workspace, "evidence": proof, "milestones": milestones})
