"""What scripted roles say."""

from tests.support import tiny
from tests.support.models import tool


def draft(complexity="trivial", answers=(), **spec):
    return [tiny.draft(**spec) | {"complexity": complexity, "answers": list(answers)}]


def unit_test(name, assertion):
    return (
        f"import unittest\n\nimport calc\n\n\nclass Case(unittest.TestCase):\n"
        f"    def {name}(self):\n        self.assertEqual({assertion})\n"
    )


def writes_test(name, assertion, criterion="D1", **reply):
    validations = [{"criterion": criterion, "kind": "test", "target": name}]
    return [
        tool("write_file", path=f"{name}.py", content=unit_test(name, assertion)),
        {"summary": "One test.", "validations": validations, **reply},
    ]


def writes_source(source, path="calc.py", **reply):
    return [tool("write_file", path=path, content=source), {"summary": "Changed.", **reply}]


def returning(expression):
    return f"def double(number):\n    return {expression}\n"


def objection(claim, proof, target="code", severity="major"):
    return {"claim": claim, "clause": "R1", "severity": severity, "target": target, "proof": proof}


def command(text):
    return {"kind": "command", "command": text, "exitCode": 0}


def challenge(*objections):
    return [{"summary": "I looked.", "tried": [], "objections": list(objections)}]


def response(objection, stance="accept", **fields):
    return {"objection": objection, "stance": stance, "reason": "See the change.", **fields}


def judgement(decision, **outcomes):
    rulings = [
        {"subject": subject, "outcome": outcome, "reason": "By the spec."} for subject, outcome in outcomes.items()
    ]
    return [{"decision": decision, "summary": "So ruled.", "rulings": rulings}]
