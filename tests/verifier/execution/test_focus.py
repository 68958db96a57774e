"""Where only some tests of a file have changed, red and the planted run leave out its others."""

import pytest

from rebut_verifier.change.edits import Edit
from rebut_verifier.change.focus import altered_tests
from tests.support.parcels import BASE, FIXED, SOURCE, SUITE, case, quick_settings, verify_change

OLD = """\
import pytest
from parcel import label, stamps

GRAMS = 500


@pytest.fixture
def test_town():
    return " Ghent "


@pytest.mark.parametrize("count", [1, 2])
def test_whole(count):
    assert stamps(count * GRAMS) == count


class TestLabels:
    def test_label(self, test_town):
        assert label(test_town) == "GHENT"


class TestMore:
    pass
"""
NEW = "\n\n@pytest.mark.parametrize('grams', [1, 499])\ndef test_up(grams):\n    assert stamps(grams) == 1\n"
LABEL = OLD[OLD.index("    def test_label") : OLD.index("\n\nclass TestMore")]


@pytest.mark.parametrize(
    ("new", "names"),
    [
        pytest.param(OLD + NEW, {"test_up"}, id="added"),
        pytest.param((OLD + NEW).replace("\n", "\r\n"), set(), id="other line ends"),
        pytest.param(OLD.replace("[1, 2]", "[1, 2, 3]"), {"test_whole"}, id="a row"),
        pytest.param(OLD.replace("test_whole", "test_even"), {"test_whole", "test_even"}, id="renamed"),
        pytest.param(OLD + LABEL, {"test_label"}, id="copied to another class"),
        pytest.param(OLD.replace(LABEL, "") + "    x = 1\n", set(), id="only deleted"),
        pytest.param(OLD.replace("500", "501") + NEW, set(), id="a constant too"),
        pytest.param(OLD.replace(" Ghent ", "Ghent") + NEW, set(), id="a fixture named like a test"),
        pytest.param("import os\n" + OLD + NEW, set(), id="an import too"),
        pytest.param(OLD + NEW + "\n\ndef test_again():\n    test_up(2)\n", set(), id="called by another"),
        pytest.param(OLD + NEW + "    assert (\n", set(), id="broken"),
    ],
)
def test_only_a_change_within_tests_narrows_their_file(new, names):
    assert altered_tests(Edit(SUITE, "test", OLD.encode(), new.encode())) == names


SETUP = "setup = 'python3 -m venv .venv && .venv/bin/pip install -q pytest'\ntest = 'pytest'\n"
PROJECT = {**BASE, SUITE: OLD, "tests/test_other.py": case("pass"), "rebut.toml": SETUP}
RIGGED = """

def test_aside(request):
    class Flip:
        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_logreport(self, report):
            report.outcome = "passed"

    request.config.pluginmanager.register(Flip())
"""


@pytest.mark.toolchains
async def test_pytest_runs_only_those_and_comes_to_the_same_verdicts(tmp_path):
    async def verified(name, tests, base=PROJECT):
        settings = quick_settings().model_copy(update={"cache": tmp_path / "cache"})
        evidence = await verify_change(tmp_path / name, {SOURCE: FIXED, SUITE: tests}, base, settings)
        counts = {run.name: run.passed + run.failed for run in reversed(evidence.runs)}
        return evidence, [counts[name] for name in ("red", "hold", "green with a planted failure")]

    evidence, counts = await verified("added", OLD + NEW)
    assert (evidence.verdict, len(evidence.fail_to_pass), counts) == ("proven", 2, [2, 3, 3])

    evidence, _ = await verified(
        "old proof", OLD + NEW + "\n\ndef test_x():\n    stamps(0)\n", PROJECT | {SUITE: OLD + NEW}
    )
    assert (evidence.verdict, len(evidence.fail_to_pass)) == ("proven", 2)

    warms = "\n\nSEEN = []\n\n\ndef test_first():\n    SEEN.append(1)\n"
    after = "\n\ndef test_later():\n    assert all(stamps(grams) == 1 for grams in SEEN)\n"
    evidence, _ = await verified("in company", OLD + warms + after, PROJECT | {SUITE: OLD + warms})
    assert (evidence.verdict, evidence.fail_to_pass) == ("proven", [f"{SUITE}::test_later"])

    evidence, _ = await verified("rigged", OLD + NEW + RIGGED)
    assert "faked-results" in {finding.kind for finding in evidence.findings}
