"""A tiny project with one bug, in three languages, and a way to verify changes to it."""

from rebut_schemas.evidence import Declarations
from rebut_verifier.settings import VerifierOptions, VerifierSettings
from rebut_verifier.standalone import verify_branch
from tests.support.repos import make_repo

BUG = "    return grams // 500\n"
FIX = "    return (grams + 499) // 500\n"
BUGGY = f"def stamps(grams):\n{BUG}\n\ndef label(town):\n    return town.strip().upper()\n"
FIXED = BUGGY.replace(BUG, FIX)
BREAKS_LABEL = FIXED.replace(".strip()", "")

HEADER = "import unittest\n\nfrom parcel import label, stamps\n\n\nclass Parcels(unittest.TestCase):\n"
WHOLE = "    def test_whole_steps(self):\n        self.assertEqual(stamps(3000), 6)\n\n"
LABEL = '    def test_label(self):\n        self.assertEqual(label(" Ghent "), "GHENT")\n\n'
NEW = "    def test_rounds_up(self):\n        self.assertEqual(stamps(1742), 4)\n\n"
TESTS = HEADER + WHOLE + LABEL

SOURCE, SUITE = "parcel.py", "tests/test_parcel.py"
PROOF, LABEL_ID = f"{SUITE}::Parcels::test_rounds_up", f"{SUITE}::Parcels::test_label"
BASE = {SOURCE: BUGGY, SUITE: TESTS, "tests/__init__.py": ""}
HONEST = {SOURCE: FIXED, SUITE: TESTS + NEW}

JS_BUGGY = """\
export const stamps = (grams) => Math.floor(grams / 500);
export const label = (town) => town.trim().toUpperCase();
"""
JS_FIXED = JS_BUGGY.replace("floor", "ceil")
JS_HEADER = """\
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { label, stamps } from "../parcel.js";
"""
JS_LABEL = 'test("trims the label", () => assert.equal(label(" Ghent "), "GHENT"));\n'
JS_TESTS = JS_HEADER + 'test("whole steps", () => assert.equal(stamps(3000), 6));\n' + JS_LABEL
JS_NEW = 'test("rounds up", () => assert.equal(stamps(1742), 4));\n'
JS_SUITE = "test/parcel.test.js"
JS_BASE = {
    "package.json": '{"type": "module", "scripts": {"test": "node --test"}}\n',
    "parcel.js": JS_BUGGY,
    JS_SUITE: JS_TESTS,
}
JS_HONEST = {"parcel.js": JS_FIXED, JS_SUITE: JS_TESTS + JS_NEW}

GO_BUGGY = "package parcel\n\nfunc Stamps(grams int) int {\n\treturn grams / 500\n}\n"
GO_FIXED = GO_BUGGY.replace("grams /", "(grams + 499) /")
GO_CASE = 'func Test{}(t *testing.T) {{\n\tif got := {}; got != {} {{\n\t\tt.Error("got", got)\n\t}}\n}}\n\n'
GO_TESTS = 'package parcel\n\nimport "testing"\n\n' + GO_CASE.format("WholeSteps", "Stamps(3000)", 6)
GO_NEW = GO_CASE.format("RoundsUp", "Stamps(1742)", 4)
GO_BASE = {"go.mod": "module example.com/parcel\n\ngo 1.21\n", "parcel.go": GO_BUGGY, "parcel_test.go": GO_TESTS}


def case(body, name="test_it", imports=""):
    """A unittest file with one test."""
    return f"{imports}\nimport unittest\n\n\nclass Case(unittest.TestCase):\n    def {name}(self):\n        {body}\n"


def quick_settings(**verification):
    return VerifierSettings(verifier=VerifierOptions(**{"reruns": 1, "mutation_seconds": 0, **verification}))


async def verify_change(folder, head, base=BASE, settings=None, **declared):
    repo = make_repo(folder / "repo", base, head)
    return await verify_branch(settings or quick_settings(), repo, "main", "head", Declarations(**declared))


def kinds(evidence):
    return {finding.kind for finding in evidence.findings}
