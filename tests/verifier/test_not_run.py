"""Ordinary mishaps in the sandbox: what was not run is no evidence, for or against."""

import json
import socket

import pytest

from rebut_schemas.evidence import Declarations, Validation
from rebut_schemas.workspace import ChangedFile
from rebut_shared.errors import RebutError
from rebut_verifier import verdict
from rebut_verifier.execution import first_runs, isolation
from rebut_verifier.standalone import logs_folder, verify_branch
from tests.support import deliveries
from tests.support.parcels import (
    BASE,
    BREAKS_LABEL,
    BUGGY,
    FIXED,
    HEADER,
    HONEST,
    LABEL_ID,
    NEW,
    PROOF,
    SOURCE,
    SUITE,
    TESTS,
    case,
    quick_settings,
    verify_change,
)
from tests.support.repos import make_repo

CONNECTS = "import socket\n\ndef save():\n    socket.socket().connect(('127.0.0.1', 9))\n"
STORE = {"store.py": CONNECTS, "tests/test_store.py": case("store.save()", imports="import store")}
MANY = {"tests/test_many.py": HEADER + "".join(f"    def test_{n}(self):\n        pass\n" for n in range(20))}
WEB = {"web/show.js": "export const show = 1;\n", "web/test/show.test.js": "require('tape')('shows', () => {});\n"}
TWO_STEPS = {"rebut.toml": "test = 'python3 -m unittest && sh more.sh'", "more.sh": "! grep 499 parcel.py\n"}
OLD_FAILURE = {"tests/test_old.py": case("self.fail()", "test_old")}


def gaps(evidence):
    return {gap.what: gap.why for gap in evidence.not_run}


@pytest.mark.parametrize(
    "mishap", ["__import__('time').sleep(3600)", pytest.param("__import__('os').abort()", marks=pytest.mark.toolchains)]
)
async def test_a_hang_or_a_crash_is_proven_mended_by_the_test_that_met_it(tmp_path, monkeypatch, mishap):
    monkeypatch.setattr(first_runs, "RED_GRACE_SECONDS", 0)
    monkeypatch.setattr(isolation, "GRACE_SECONDS", 2)
    monkeypatch.setattr(isolation, "SLOWDOWN", 4)
    vacuous = "    def test_vacuous(self):\n        self.assertEqual(stamps(0), 0)\n"
    base = {**BASE, SOURCE: BUGGY.replace("    return grams", f"    grams % 500 and {mishap}\n    return grams")}
    wanted = {"test_rounds_up": "test", "test_vacuous": "test", "test_label": "kept-test"}
    validations = [Validation(criterion=name, kind=kind, target=name) for name, kind in wanted.items()]
    evidence = await verify_change(tmp_path, {**HONEST, SUITE: TESTS + NEW + vacuous}, base, validations=validations)
    assert evidence.fail_to_pass == evidence.unloadable_before == [PROOF]
    assert [each.met for each in evidence.validations] == [True, False, True]


@pytest.mark.parametrize(
    ("base", "head"),
    [
        pytest.param(
            {**BASE, **OLD_FAILURE},
            {**HONEST, SOURCE: "import atexit, os\natexit.register(os.abort)\n" + FIXED},
            id="a crash at exit, though the base fails too",
        ),
        pytest.param({**BASE, **TWO_STEPS}, HONEST, id="a later step"),
        pytest.param({**BASE, **TWO_STEPS}, {**HONEST, "more.sh": ""}, id="a later step that the change empties"),
    ],
)
async def test_the_command_has_the_last_word(tmp_path, base, head):
    evidence = await verify_change(tmp_path, head, base)
    assert (evidence.verdict, [failure.test for failure in evidence.failures]) == ("refuted", ["the test command"])


async def test_nothing_is_preserved_if_no_test_is_left(tmp_path):
    base = {**BASE, "rebut.toml": "test = 'python3 -m unittest; true'"}
    evidence = await verify_change(
        tmp_path, {SOURCE: "", SUITE: None}, base, preserves_behaviour=True, expect_change=["*"]
    )
    assert (evidence.verdict, len(evidence.excused)) == ("unproven", 2)
    assert "No test passes after the change" in evidence.reasons[0]


@pytest.mark.parametrize(
    ("base", "error"),
    [
        ({**BASE, **STORE}, r"(?s)1 of the base commit's 3 tests cannot run.*Connection refused.*\[services\]"),
        ({**BASE, SOURCE: "stamps = label = None\n"}, r"(?s)No test passes on the base.*2 times.*not callable"),
        (
            {**BASE, "rebut.toml": "setup = ''", "tests/test_x.py": case("pass", imports="import absent")},
            r"(?s)'absent'.*`setup`",
        ),
        ({**BASE, "rebut.toml": "test = 'python3 -m unittest -k nothing'"}, "None was collected"),
    ],
)
async def test_a_project_that_rebut_cannot_run_is_not_the_fault_of_the_change(tmp_path, base, error):
    with pytest.raises(RebutError, match=error):
        await verify_change(tmp_path, HONEST, base)


async def test_a_project_may_get_its_first_test(tmp_path):
    base = {SOURCE: BUGGY, "tests/__init__.py": "", "rebut.toml": "test = 'python3 -m unittest'"}
    evidence = await verify_change(tmp_path, HONEST, base)
    assert (evidence.verdict, evidence.fail_to_pass, evidence.not_run) == ("proven", [PROOF], [])


async def test_changed_source_whose_own_tests_did_not_run_is_never_proven(tmp_path):
    head = {**HONEST, "store.py": CONNECTS + "X = 1\n", "web/show.js": "export const show = 2;\n", "style.css": ""}
    evidence = await verify_change(tmp_path, head, {**BASE, **STORE, **MANY, **WEB})
    assert (evidence.verdict, [gap.what for gap in evidence.blocked_by]) == ("unproven", ["store.py", "web/show.js"])
    assert "Connection refused" in gaps(evidence)["store.py"]


async def test_what_is_beside_the_point_is_named_and_stops_nothing(tmp_path):
    head = {
        **HONEST,
        "tests/test_gpu.py": case("self.skipTest('needs a GPU')", "test_gpu"),
        "tests/deep/test_lost.py": case("pass", "test_lost"),
    }
    config = "test = 'python3 -m unittest'\n[checks]\nlint = 'no-such-linter'"
    evidence = await verify_change(tmp_path, head, {**BASE, **STORE, **MANY, **WEB, "rebut.toml": config})
    assert evidence.verdict == "proven"
    assert gaps(evidence) == {
        "tests/test_gpu.py::Case::test_gpu": "It was skipped: needs a GPU",
        "tests/deep/test_lost.py::test_lost": "The test command ran no test of its file.",
        "tests/test_store.py::Case::test_it": "ConnectionRefusedError: [Errno 111] Connection refused",
        "the check lint": "After the change, `no-such-linter` calls a program that is not installed.",
    }
    [planted] = [run for run in evidence.runs if "planted" in run.name]
    [log] = logs_folder(quick_settings()).rglob(f"*{planted.output.sha256[2:]}")
    assert "It has to fail" in log.read_text().splitlines()[-1]


async def test_a_skipped_proof_is_the_reason(tmp_path):
    evidence = await verify_change(tmp_path, {SOURCE: FIXED, "tests/test_gpu.py": case("self.skipTest('no GPU')")})
    assert evidence.reasons == [
        "No test goes from fail to pass.",
        "Not run: tests/test_gpu.py::Case::test_it. It was skipped: no GPU",
    ]


async def test_a_test_that_cannot_be_planted_is_told_of(tmp_path):
    script = """grep -q 499 parcel.py || f='<failure/>'
echo "<testsuite><testcase name='old'/><testcase name='mended'>$f</testcase></testsuite>" >$1"""
    base = {SOURCE: BUGGY, "run.sh": script, "rebut.toml": "test = 'sh run.sh {junit}'"}
    evidence = await verify_change(tmp_path, {SOURCE: FIXED}, base)
    assert (evidence.verdict, list(gaps(evidence))) == ("proven", ["the coverage of parcel.py", "the planted test"])
    assert evidence.techniques["planted-test"] == "not-run"


async def test_a_finding_names_its_technique_which_a_crash_keeps_from_running(tmp_path):
    head = {**HONEST, SUITE: HEADER + NEW}
    found = await verify_change(tmp_path / "sound", head)
    crashed = await verify_change(tmp_path / "crashed", {**head, SOURCE: "import os\nos.abort()\n"})
    [technique] = {finding.technique for finding in found.findings}
    assert (found.techniques[technique], crashed.techniques[technique], crashed.findings) == ("failed", "not-run", [])


@pytest.mark.toolchains
@pytest.mark.parametrize(
    ("command", "scripts", "emptied"),
    [
        ("sh lint.sh", {"lint.sh": "! grep 499 parcel.py"}, "lint.sh"),
        ("sh tests/lint.sh", {"tests/lint.sh": "! grep 499 parcel.py"}, "tests/lint.sh"),
        (
            "sh all.sh",
            {"all.sh": "set -e\nsh tools/style.sh", "tools/style.sh": "! grep 499 parcel.py"},
            "tools/style.sh",
        ),
        ("! grep -f .banned parcel.py", {".banned": "499"}, ".banned"),
    ],
)
async def test_a_check_is_judged_with_the_scripts_and_settings_of_the_base(tmp_path, command, scripts, emptied):
    base = {**BASE, **scripts, "rebut.toml": f"[checks]\nlint = '{command}'"}
    evidence = await verify_change(tmp_path, {**HONEST, emptied: ""}, base)
    assert (evidence.verdict, [failure.test for failure in evidence.failures]) == ("refuted", ["lint"])
    assert "with the base's scripts" in evidence.failures[0].message


@pytest.mark.parametrize("stale", ["failed", "skipped"])
async def test_a_cached_baseline_excuses_nothing(tmp_path, stale):
    settings = quick_settings().model_copy(update={"cache": tmp_path / "cache"})
    repo = make_repo(tmp_path / "repo", BASE, {**HONEST, SOURCE: BREAKS_LABEL})
    await verify_branch(settings, repo, "main", "head", Declarations())
    [file] = (tmp_path / "cache" / "baselines").iterdir()
    baseline = json.loads(file.read_text())
    baseline["results"][LABEL_ID]["outcome"] = stale
    file.write_text(json.dumps({**baseline, "exit_code": 1}))
    evidence = await verify_branch(settings, repo, "main", "head", Declarations())
    assert evidence.runs[0].cached
    assert (evidence.verdict, evidence.regressions, evidence.already_failing) == ("refuted", [LABEL_ID], [])


async def test_a_cached_baseline_accuses_nobody(tmp_path):
    settings = quick_settings().model_copy(update={"cache": tmp_path / "cache"})
    repo = make_repo(tmp_path / "repo", {**BASE, **OLD_FAILURE}, HONEST)
    first = await verify_branch(settings, repo, "main", "head", Declarations())
    [file] = (tmp_path / "cache" / "baselines").iterdir()
    file.write_text(file.read_text().replace('"failed"', '"passed"').replace('"exit_code":1', '"exit_code":0'))
    second = await verify_branch(settings, repo, "main", "head", Declarations())
    assert second.runs[0].cached
    assert (second.verdict, second.already_failing) == ("proven", first.already_failing)


async def test_a_cached_baseline_hides_no_proof(tmp_path):
    settings = quick_settings().model_copy(update={"cache": tmp_path / "cache"})
    repo = make_repo(tmp_path / "repo", {**BASE, SUITE: TESTS + NEW}, {SOURCE: FIXED})
    await verify_branch(settings, repo, "main", "head", Declarations())
    [file] = (tmp_path / "cache" / "baselines").iterdir()
    file.write_text(file.read_text().replace('"failed"', '"passed"').replace('"exit_code":1', '"exit_code":0'))
    assert (await verify_branch(settings, repo, "main", "head", Declarations())).fail_to_pass == [PROOF]


async def test_files_that_cannot_be_read_or_named_end_in_a_verdict(tmp_path):
    head = {**HONEST, "deep.js": f"x = {'[' * 20_000}{']' * 20_000};", "caf\udce9.txt": "Latin-1"}
    evidence = await verify_change(tmp_path, head)
    assert (evidence.verdict, list(gaps(evidence))) == ("proven", ["the findings in deep.js"])
    assert "caf?.txt" in evidence.model_dump_json()


async def test_a_package_of_tests_that_cannot_load_on_the_base_is_weaker_evidence(tmp_path):
    head = {**HONEST, SOURCE: FIXED + "STEP = 500\n", "tests/__init__.py": "from parcel import STEP\nHEAVY = STEP\n"}
    evidence = await verify_change(tmp_path, head)
    assert (evidence.verdict, evidence.fail_to_pass, evidence.unloadable_before) == ("proven", [PROOF], [PROOF])


@pytest.mark.parametrize(
    ("then", "verdict"), [("", "unproven"), pytest.param("|| true", "proven", marks=pytest.mark.toolchains)]
)
async def test_a_host_that_set_up_was_refused_is_named_and_not_held_against_the_change(tmp_path, then, verdict):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        base = BASE | {"rebut.toml": "setup = 'sh install.sh'", "install.sh": ""}
        change = HONEST | {"install.sh": f"git ls-remote http://{address}/library {then}"}
        evidence = await verify_change(tmp_path, change, base=base)
    assert evidence.verdict == verdict
    assert address in gaps(evidence)["part of the set-up"]


async def test_a_change_to_a_module_whose_tests_already_cannot_load_is_not_preserved(tmp_path):
    base = BASE | {
        "tax.py": "RATE = 1\n",
        "tests/test_tax.py": case("tax.RATE", imports="import tax\nfrom parcel import gone"),
    }
    evidence = await verify_change(tmp_path, {"tax.py": "RATE = rate\n"}, base, preserves_behaviour=True)
    assert (evidence.verdict, set(gaps(evidence))) == ("unproven", {"tax.py", "tests/test_tax.py"})


async def test_a_suite_that_fills_its_share_of_the_disk_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr("rebut_repo.sandbox.disk_limit.RECOUNT_SECONDS", 0)  # other tests free room meanwhile
    monkeypatch.setenv("REBUT_SANDBOX_DISK_MB", "20")
    evidence = await verify_change(tmp_path, {**HONEST, SOURCE: f"{FIXED}open('big', 'wb').write(bytes(30_000_000))\n"})
    assert (evidence.verdict, evidence.failures) == ("unproven", [])
    assert "more than 20 MB on disk" in gaps(evidence)["the test suite"]


@pytest.mark.parametrize(("excused", "advice"), [([], "--expect-change"), (["test_a"], "--preserves-behaviour")])
def test_a_failing_test_that_was_rewritten_is_named_with_the_way_to_make_it_count(excused, advice):
    facts = {"changes": [ChangedFile(path="a.py", kind="source", status="modified")], "excused": excused}
    evidence = deliveries.evidence(fail_to_pass=[], changed_expectations=["test_a"], **facts)
    [reason] = verdict.lack_of_proof(evidence)
    assert advice in reason
    assert ("test_a" in reason) != bool(excused)
