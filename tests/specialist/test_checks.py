import json

import jsonschema
import pytest

from rebut_schemas.replies import REPLY_TO
from rebut_schemas.work import TakeTurn
from rebut_specialist.replies import read_reply, reply_schema
from rebut_specialist.turn.reply_checks import Files, faults
from tests.specialist.briefs import OBJECTION, QUESTION, QUOTATION, SPEC, VALIDATION, asked_question, entry, plain

FILES = Files(present={"shop/prices.py", "shop/cart.py"}, changed={"shop/prices.py"})
ASKED = {"questions": [asked_question()]}
ADMITTED = {"objections": [entry()]}
BOTH = {"criteria": ["D1", "D2"]}


def draft(answers=(), **spec):
    return {"spec": SPEC | spec, "complexity": "simple", "complexityReason": "Local.", "answers": answers}


def parts(*criteria):
    return draft(parts=[{"title": "Part", "criteria": each} for each in criteria])


def assuming(**spec):
    return draft([{"question": "Q1", "kind": "assumption", "text": "They may."}], **spec)


def objecting(**fields):
    return {"tried": [], "objections": [OBJECTION | fields]}


def responding(stance, **fields):
    return {"responses": [{"objection": "O1", "stance": stance, "reason": "Because."} | fields]}


def writeup(**fields):
    return {"title": "Mend totals", "lookFirst": [], "risks": []} | fields


def drawing(path="shop/prices.py", changed=True, target="a"):
    node = {"id": "a", "label": "total", "path": path, "changed": changed}
    return {"nodes": [node], "edges": [{"source": "a", "target": target}]}


CASES = [
    ("draft-spec", {}, draft(), None),
    ("draft-spec", {}, draft(constraints=[{"id": "R1", "text": "Twice."}]), "R1 more than once"),
    ("draft-spec", {}, draft(definitionOfDone=[]), "Definition of Done"),
    ("draft-spec", {}, draft(definitionOfDone=[{"id": "D1", "text": "Works.", "check": " "}]), "D1 needs a `check`"),
    ("draft-spec", {}, draft(kind="exploration"), "findings"),
    ("draft-spec", {}, draft(kind="faster", definitionOfDone=[{"id": "D1", "text": "5 ms.", "check": "?"}]), "5 ms"),
    ("describe", {}, writeup(title="Make totals 10 times faster"), "10 times faster"),
    ("draft-spec", {}, draft(kind="exploration", findings=["It rounds."], definitionOfDone=[]), None),
    ("draft-spec", {}, parts(["D1"], ["D2"]), None),
    ("draft-spec", {}, parts(["D1"]), "no entry for D2"),
    ("draft-spec", {}, parts(["D1", "D2"], ["D2"]), "D2 more than once"),
    ("revise-spec", ASKED, draft(), "no entry for Q1"),
    ("revise-spec", ASKED, assuming(), "Write the assumption"),
    ("revise-spec", ASKED, assuming(assumptions=[{"id": "A1", "text": "They may."}]), None),
    ("question-spec", {}, {"questions": []}, None),
    ("question-spec", {}, {"questions": [QUESTION | {"question": "負の値は\uff1f"}]}, None),
    ("question-spec", {}, {"questions": [QUESTION | {"question": "Why? Use Decimal."}]}, "may only ask"),
    ("write-tests", BOTH, {"validations": [VALIDATION]}, "no entry for D2"),
    ("write-tests", {}, {"validations": [VALIDATION | {"criterion": "D9"}]}, "names 'D9'"),
    ("write-tests", {}, {"validations": [VALIDATION | {"kind": "quotation"}]}, "its `text`"),
    ("write-tests", {"criteria": ["D1"], "validations": [VALIDATION]}, {"validations": []}, None),
    ("amend-tests", {"criteria": ["D1"], "validations": [VALIDATION]}, {"validations": []}, "no entry for D1"),
    ("fix", ADMITTED, {}, "no entry for O1"),
    ("implement", ADMITTED, {}, ""),
    ("fix", ADMITTED, responding("reject"), "needs a `proof`"),
    ("fix", ADMITTED, responding("reject", proof=QUOTATION), None),
    ("fix", {"objections": [entry(status="upheld")]}, responding("reject", proof=QUOTATION), "was upheld"),
    ("fix", {}, {"dispute": {"kind": "test-is-wrong", "tests": [], "reason": "No."}}, "name its tests"),
    ("challenge-code", {}, objecting(), None),
    ("challenge-code", {}, objecting(clause="R7"), "names 'R7'"),
    ("challenge-code", {"spec": None}, objecting(), "not one of: objective."),
    ("challenge-code", {}, objecting(proof={"path": "shop/cart.py", "content": "", "test": "t"}), "new file"),
    ("challenge-tests", {}, objecting(), "is tests"),
    ("describe", {}, writeup(summary="Returns 429 after 10 requests, or 3 failed logins. On 3.12 tests run."), None),
    ("describe", {}, writeup(summary="All 14 tests pass."), "'14 tests'"),
    ("describe", {}, writeup(risks=["Only 2 new unit tests."]), "Leave out"),
    ("describe", {}, writeup(summary="pytest: 12 passed."), "Leave out"),
    ("describe", {}, writeup(title="x" * 73), "title"),
    ("describe", {}, writeup(lookFirst=[{"path": "shop/prices.py:2", "why": "Here."}]), "no file"),
    ("describe", {"objections": [entry(target="text")]}, writeup(), "no entry for O1"),
    ("map", {}, drawing(), None),
    ("map", {}, drawing("shop/cart.py", target="b"), None),  # the orchestrator mends these
    ("map", {}, drawing("shop/tax.py"), "no file"),
    ("map", {}, drawing("shop/tax.py", changed=False), "no file"),
    ("mediate", ADMITTED, {"decision": "continue"}, None),
    ("mediate", {}, {"decision": "resolve", "rulings": [{"subject": "O2", "outcome": "upheld", "reason": ""}]}, "'O2'"),
    ("judge", {}, {"decision": "escalate"}, "guidance"),
]  # fmt: skip


@pytest.mark.parametrize(("task", "brief", "fields", "fault"), CASES)
def test_code_checks_what_a_schema_cannot(task, brief, fields, fault):
    reply = read_reply(task, json.dumps({"summary": "Done."} | fields))
    found = list(faults(TakeTurn.model_construct(task=task, brief=plain(**brief)), reply, FILES))
    assert len(found) == bool(fault), found
    assert not fault or fault in found[0]


def test_a_model_cannot_set_what_is_hidden_from_it():
    text = json.dumps(draft(unreadReferences=["invented"]) | {"summary": "", "type": "judgement"})
    reply = read_reply("draft-spec", text)
    assert (reply.type, reply.spec.unread_references) == ("spec-draft", [])
    assert "unreadReferences" not in json.dumps(reply_schema("draft-spec"))


@pytest.mark.parametrize("task", REPLY_TO)
def test_neither_sdk_would_have_to_mend_a_schema(task):
    from anthropic import transform_schema
    from openai.lib._pydantic import _ensure_strict_json_schema

    schema = reply_schema(task)
    copy = json.loads(json.dumps(schema))
    jsonschema.Draft202012Validator.check_schema(schema)
    assert _ensure_strict_json_schema(copy, path=(), root=copy) == schema
    assert transform_schema(schema)["required"] == schema["required"]
    assert "type" not in schema["properties"]
