"""A run with something in every field that the page shows."""

from datetime import UTC, datetime

from rebut_schemas.run import Run

DIFF = """\
diff --git a/shop/cart.py b/shop/cart.py
--- a/shop/cart.py
+++ b/shop/cart.py
@@ -10,2 +10,3 @@ def total(lines, discount):
     net = sum(line.price for line in lines)
-    return net - discount
+    # A discount never pays the customer.
+    return max(net - discount, 0)
diff --git a/tests/test_cart.py b/tests/test_cart.py
new file mode 100644
--- /dev/null
+++ b/tests/test_cart.py
@@ -0,0 +1,2 @@
+def test_floor():
+    assert total([], 5) == 0
"""


def blob(letter):
    return {"sha256": letter * 64, "size": 1}


def turn(phase, number, side, kind, role, opinion, stance="support", **payload):
    inputs = [{"name": role, "stance": stance, "opinion": opinion}]
    said = {"turn": kind, "status": "ready", "summary": opinion, "specialistInputs": inputs, "decisionRationale": ""}
    return {"phase": phase, "round": number, "side": side, "turn": {**said, "payload": payload}}


def charge(role, phase, side, tokens, dollars=0.04, model="openai:mock"):
    usage = {"calls": 2, "inputTokens": tokens, "outputTokens": 300, "dollars": dollars}
    return {"role": role, "phase": phase, "side": side, "model": model, "usage": usage}


def objection(number, status, claim, proof, reproduced=True, **more):
    result = {"objection": f"O{number}", "reproduced": reproduced, "detail": "assert -5 == 0", "output": blob("b")}
    place = {"role": "acceptance-reviewer", "phase": "build", "round": 1, "clause": "D1", "target": "code"}
    stated = {"id": f"O{number}", "status": status, "claim": claim, "severity": "major", "proof": proof}
    return {**place, **stated, "result": result, **more}


SPEC = {
    "objective": "A discount never takes a cart's total below zero.",
    "approach": "Clamp the total in `total`, after the discount.",
    "requirements": [{"id": "R1", "text": "The total is at least zero."}],
    "constraints": [{"id": "C1", "text": "The signature of `total` stays as it is."}],
    "definitionOfDone": [
        {"id": "D1", "text": "A discount above the net price gives 0.", "check": "A test of `total`."},
        {"id": "D2", "text": "Smaller discounts are as before.", "check": "The existing tests."},
    ],
    "paths": ["shop/cart.py"],
}
VALIDATIONS = [
    {"criterion": "D1", "kind": "test", "target": "test_floor", "before": "failed", "after": "passed", "met": True},
    {"criterion": "D2", "kind": "kept-test", "target": "test_sum", "before": "passed", "after": "passed", "met": True},
]
RECORD = {
    "run": "a1b2c3",
    "status": "delivered",
    "phase": "delivery",
    "title": "A large discount makes the total negative",
    "repo": "https://forge.test/acme/shop",
    "branch": "rebut/a1b2c3",
    "baseBranch": "main",
    "complexity": "simple",
    "started": datetime(2026, 3, 4, 9, 30, tzinfo=UTC),
    "updated": datetime(2026, 3, 4, 9, 36, tzinfo=UTC),
    "issue": {
        "title": "Negative total",
        "text": "`total([], 5)` is -5.",
        "url": "https://forge.test/acme/shop/issues/7",
    },
    "source": {"location": "https://forge.test/acme/shop", "forge": "gitea"},
    "options": {},
    "seconds": {"spec": 41.5, "build": 250, "delivery": 32},
    "routeReasons": ["One function changes."],
    "warnings": ["The folder has uncommitted work, which is left out."],
    "references": [{"id": "r1", "kind": "jira", "title": "SHOP-4", "url": "https://jira.test/x", "content": blob("c")}],
    "guidance": [{"author": "user", "kind": "answer", "text": "No credit is kept."}],
    "guidanceHeard": 1,
    "interventions": [
        {"author": "maintainer", "kind": "answer", "turn": 2, "text": "It lapses, as A1 now says."}
        | {"questions": ["Is the rest of a discount kept as credit?"]},
        {"author": "maintainer", "kind": "guidance", "turn": 4, "text": "Keep it short."},
    ],
    "failuresBefore": [{"test": "tests/test_cart.py::test_floor", "message": "assert -5 == 0"}],
    "priors": [
        {"id": "p1", "repo": "https://forge.test/acme/shop", "pattern": "recurring-objection", "category": "review"}
        | {"topic": "Rounding of money", "severity": "major", "count": 3, "confidence": 0.7, "latestTask": "f00d"}
        | {"mitigation": "Round once, at the end.", "rootCauses": ["Floats."], "roles": ["implementer"]}
    ],
    "specs": [SPEC, SPEC | {"assumptions": [{"id": "A1", "text": "What is left of a discount lapses."}]}],
    "questions": [
        {"id": "Q1", "role": "ambiguity-reviewer", "round": 1, "severity": "major", "section": "requirements"}
        | {"question": "Is the rest of a discount kept as credit?", "whyItMatters": "It changes what is stored."}
        | {"requiresUserInput": False, "assumptionRisk": "low", "confidence": 0.8}
        | {"status": "assumed", "answer": "It lapses, as A1 now says."}
    ],
    "turns": [
        turn("spec", 0, "proposer", "spec", "requirements-synthesizer", "Clamp the total at zero."),
        turn("spec", 1, "challenger", "questions", "ambiguity-reviewer", "One thing is left open.", "caution"),
        turn("build", 0, "proposer", "tests", "test-engineer", "One new test, for a discount above the price."),
        turn("build", 0, "challenger", "objections", "test-coverage-reviewer", "The tests cover both items."),
        turn("build", 0, "proposer", "change", "implementer", "The total is clamped when the cart has lines."),
        turn("build", 1, "challenger", "objections", "acceptance-reviewer", "An empty cart is missed.", "oppose"),
        turn("build", 1, "proposer", "change", "implementer", "The clamp now covers every cart."),
        turn("delivery", 0, "proposer", "package", "technical-writer", "The pull request is written."),
        turn("delivery", 1, "orchestrator", "decision", "juror", "The evidence suffices.", decision="resolve"),
    ],
    "objections": [
        objection(
            1,
            "accepted",
            "An empty cart with a discount still gives a negative total.",
            {"kind": "test", "path": "tests/test_cart.py", "test": "test_floor", "content": "def test_floor():\n"},
            response={"objection": "O1", "stance": "accept", "reason": "The early return skipped the clamp."},
            outcome="Its test now passes.",
        ),
        objection(
            2, "dismissed", "The module no longer loads.", {"kind": "command", "command": "x", "exitCode": 1}, False
        ),
        objection(
            3,
            "deferred",
            "The docstring does not mention the floor.",
            {"kind": "quotation", "path": "shop/cart.py", "startLine": 8, "endLine": 9, "text": "The sum, less it."},
        ),
    ],
    "attempts": [{"role": "acceptance-reviewer", "text": "A discount equal to the price."}],
    "oscillations": ["test_sum failed"],
    "evidence": {
        "verdict": "proven",
        "base": "1" * 40,
        "head": "2" * 40,
        "tree": "3" * 40,
        "failToPass": ["tests/test_cart.py::test_floor"],
        "validations": VALIDATIONS,
        "findings": [{"id": "F1", "kind": "special-case", "path": "shop/cart.py", "detail": "A 0.", "waived": True}],
        "checks": [{"name": "lint", "command": "ruff check", "before": "passed", "after": "passed"}],
        "mutantsTried": 3,
        "survivors": [{"path": "shop/cart.py", "line": 12, "description": "0 became 1"}],
        "runs": [
            {"name": "green", "source": "2" * 40, "tests": "2" * 40, "command": "pytest", "output": blob("d")}
            | {"passed": 9, "failed": 0, "skipped": 0, "seconds": 1.2}
        ],
    },
    "diff": blob("e"),
    "writeup": {
        "title": "Keep a cart's total at or above zero",
        "summary": "The total is clamped after the discount.",
        "lookFirst": [{"path": "shop/cart.py", "why": "The clamp."}],
        "risks": ["Callers that read a negative total as credit."],
    },
    "reviewMap": {
        "summary": "Checkout and the receipt both read the total.",
        "nodes": [
            {"id": name, "label": name, "path": f"shop/{name}.py", "changed": name == "cart"}
            for name in ("checkout", "receipt", "cart", "prices")
        ],
        "edges": [
            {"source": source, "target": target, "label": "calls"}
            for source, target in (
                ("checkout", "receipt"),
                ("checkout", "cart"),
                ("receipt", "cart"),
                ("cart", "prices"),
            )
        ],
    },
    "usage": {"calls": 6, "inputTokens": 31000, "outputTokens": 900, "dollars": 0.12},
    "charges": [
        charge("requirements-synthesizer", "spec", "proposer", 6000),
        charge("implementer", "build", "proposer", 16000),
        charge("acceptance-reviewer", "build", "challenger", 9000),
    ],
}


def record(**changes):
    return Run.model_validate(RECORD | changes)


def waiting(kind, **stop):
    return record(status="waiting", phase="spec", stop={"kind": kind, "reason": "A person must decide.", **stop})
