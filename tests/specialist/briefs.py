"""One of everything that a brief can hold."""

from rebut_schemas.base import Blob
from rebut_schemas.evidence import Evidence
from rebut_schemas.issue import Issue
from rebut_schemas.objection import ObjectionEntry
from rebut_schemas.spec import QuestionEntry, Spec
from rebut_schemas.work import Brief

SPEC = {
    "objective": "Totals are exact.",
    "approach": "Drop the extra unit.",
    "requirements": [{"id": "R1", "text": "A total is the sum of its prices."}],
    "definitionOfDone": [
        {"id": "D1", "text": "No prices make 0.", "check": "A test."},
        {"id": "D2", "text": "2 and 3 make 5.", "check": "A test."},
    ],
}
QUESTION = {
    "id": "Q1",
    "severity": "major",
    "section": "requirements",
    "question": "May a price be negative?",
    "whyItMatters": "Refunds.",
    "requiresUserInput": False,
    "assumptionRisk": "low",
    "confidence": 0.8,
}
QUOTATION = {"kind": "quotation", "path": "shop/prices.py", "startLine": 2, "endLine": 2, "text": "sum(prices)"}
OBJECTION = {"claim": "It rounds.", "clause": "R1", "severity": "major", "target": "code", "proof": QUOTATION}
VALIDATION = {"criterion": "D1", "kind": "test", "target": "test_total"}


def entry(**fields):
    ledger = {"id": "O1", "role": "acceptance-reviewer", "phase": "build", "round": 1, "status": "admitted"}
    return ObjectionEntry.model_validate(OBJECTION | ledger | fields)


def plain(**fields):
    issue = Issue(title="Totals", text="Totals are one too high.")
    facts = {"phase": "build", "round": 1, "issue": issue, "spec": Spec.model_validate(SPEC)}
    return Brief(**facts | fields)


def asked_question(**fields):
    return QuestionEntry.model_validate(QUESTION | {"role": "ambiguity-reviewer", "round": 1} | fields)


def full(text):
    """With `text` in every place that an issue, a repository or a model can write to."""
    commit, log = "0" * 40, Blob(sha256="0" * 64, size=1)
    run = {"name": "green", "source": commit, "tests": commit, "command": text, "output": log}
    evidence = {
        **dict.fromkeys(("base", "head", "tree"), commit),
        "verdict": "refuted",
        "reasons": [text],
        "changes": [{"path": text, "kind": "source", "status": "modified"}],
        "regressions": [text],
        "failures": [{"test": text, "message": text}],
        "findings": [{"id": "F1", "kind": "skip", "path": text, "detail": text}],
        "validations": [VALIDATION | {"text": text, "before": "failed", "after": "failed", "met": False}],
        "checks": [{"name": "lint", "command": text, "before": "passed", "after": "failed", "output": log}],
        "uncoveredLines": [{"path": text, "lines": [7, 8]}],
        "survivors": [{"path": text, "line": 2, "description": text}],
        "runs": [run | {"passed": 0, "failed": 1, "skipped": 0, "seconds": 1}],
    }
    prior = {"id": "p", "repo": "r", "pattern": "repeated-failure-check", "category": "validation", "topic": "totals"}
    prior |= {"severity": "major", "count": 3, "confidence": 0.65, "latestTask": text, "mitigation": text}
    objection = entry(
        claim=text,
        outcome=text,
        proof={"kind": "test", "path": "tests/test_proof.py", "content": text, "test": text},
        result={"objection": "O1", "reproduced": True, "detail": text, "output": log},
        response={"objection": "O1", "stance": "reject", "reason": text, "proof": QUOTATION},
        dispute={"kind": "test-is-wrong", "tests": [text], "reason": text},
    )
    return {
        "issue": Issue(title=text, text=text, whole=log),
        "spec": Spec.model_validate(SPEC | {"objective": text}),
        "criteria": ["D1"],
        "research": [text],
        "reading": ["named.py:1-2", text],
        "account": text,
        "caveats": [{"id": "N1", "role": "implementer", "text": text, "settledBy": "juror", "finding": text}],
        "settled_questions": [asked_question(question=text, answer=text)],
        "settled_objections": [objection],
        "mended": [objection],
        "references": [{"id": "ref-1", "kind": "jira", "title": text, "problem": text}],
        "priors": [prior | {"rootCauses": ["test-gaps", "trust-boundary"], "roles": []}],
        "guidance": [{"author": text, "kind": "feedback", "text": text}],
        "questions": [asked_question(question=text)],
        "objections": [objection],
        "validations": [VALIDATION | {"target": text}],
        "problems": [text],
        "red": [{"test": text, "message": text}],
        "evidence": Evidence.model_validate(evidence),
        "history": [text],
        "writeup": {"title": text, "summary": text, "lookFirst": [], "risks": [text]},
        "review_map": {"summary": text, "nodes": [], "edges": []},
        "test_command": text,
    }
