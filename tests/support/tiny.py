"""The smallest whole run: a project with one bug, and a model script that mends it."""

import re

import yaml

from tests.support.models import Tool, tool
from tests.support.repos import make_repo

ISSUE = "Make double double\n\n`double(3)` gives 5."
FILES = {
    "calc.py": "def double(number):\n    return number + 2\n",
    "test_calc.py": "import unittest\n\nfrom calc import double\n\n\nclass Double(unittest.TestCase):\n"
    "    def test_two(self):\n        self.assertEqual(double(2), 4)\n",
}
NEW_TEST = FILES["test_calc.py"].replace("test_two", "test_three").replace("double(2), 4", "double(3), 6")
SPEC = {
    "objective": "double() gives twice its argument.",
    "approach": "Multiply.",
    "requirements": [{"id": "R1", "text": "double(n) is n + n."}],
    "definitionOfDone": [{"id": "D1", "text": "double(3) is 6.", "check": "A test."}],
    "paths": ["calc.py"],
}


def tiny_repo(folder, change=None):
    return make_repo(folder, FILES, change)


def draft(**spec):
    return {"summary": "A draft.", "spec": SPEC | spec, "complexity": "trivial", "complexityReason": "One line."}


NO_OBJECTION = [{"summary": "It holds.", "tried": ["zero"], "objections": []}]
STEPS = {
    "draft-spec": [draft()],
    "revise-spec": [draft()],
    "question-spec": [{"summary": "It is clear.", "questions": []}],
    "write-tests": [
        tool("write_file", path="test_three.py", content=NEW_TEST),
        {"summary": "One test.", "validations": [{"criterion": "D1", "kind": "test", "target": "test_three"}]},
    ],
    "implement": [tool("edit_file", path="calc.py", old="+ 2", new="* 2"), {"summary": "It multiplies."}],
    "challenge-code": NO_OBJECTION,
    "describe": [{"title": "Multiply in double", "summary": "It added two.", "lookFirst": [], "risks": []}],
    "challenge-delivery": NO_OBJECTION,
    "judge": [{"decision": "resolve", "summary": "It is proven."}],
    "probe": [tool("read_word"), {"word": "quince"}],
}


def script(asked):
    return STEPS[asked.task][asked.step - 1]


def followed_up(asked):
    """`script`, for a run whose follow-ups each ask to "Add NAME, for N times the number"."""
    name, times = (re.findall(r"\(feedback\): Add (\w+), for (\d) times", asked.prompt) or [("", "")])[-1]
    test = NEW_TEST.replace("double", name).replace("three", name).replace("(3), 6", f"(1), {times}")
    test = test.replace(f"from calc import {name}", "import calc").replace(f"{name}(1)", f"calc.{name}(1)")
    function = f"def {name}(number):\n    return number * {times}\n\n\ndef double("
    steps = {
        "write-tests": [
            tool("write_file", path=f"test_{name}.py", content=test),
            {"summary": "One test.", "validations": [{"criterion": "D1", "kind": "test", "target": f"test_{name}"}]},
        ],
        "implement": [tool("edit_file", path="calc.py", old="def double(", new=function), {"summary": "It is added."}],
    }
    return (STEPS | steps if name else STEPS)[asked.task][asked.step - 1]


def replay(path, turns):
    """The SPEC of a recording with these turns: for each role, a list of its turns, each a list of steps."""

    def step(answer):
        return {answer.name: answer.arguments} if isinstance(answer, Tool) else {"reply": answer}

    numbered = {role: {n: [*map(step, steps)] for n, steps in enumerate(own, 1)} for role, own in turns.items()}
    path.write_text(yaml.safe_dump(numbered))
    return f"replay:{path}"
