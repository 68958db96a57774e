"""A change to a repository with several suites."""

import pytest

from rebut_schemas.evidence import Declarations
from rebut_shared.errors import RebutError
from rebut_shared.progress import LISTENER
from rebut_verifier.standalone import verify_branch
from tests.support.parcels import BASE, HONEST, JS_BASE, JS_HONEST, case, quick_settings, verify_change
from tests.support.repos import make_repo


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


PROJECT = BASE | {"pyproject.toml": ""}
BROKEN = {"pyproject.toml": "", "tool.py": "", "test_tool.py": case("self.fail('no licence')")}


@pytest.mark.toolchains
async def test_a_fix_in_two_languages_is_proven_in_both_and_a_break_in_one_refutes(tmp_path):
    base = under("api", PROJECT) | under("web", JS_BASE)
    evidence = await verify_change(tmp_path / "both", under("api", HONEST) | under("web", JS_HONEST), base)
    assert (evidence.verdict, [test[:4] for test in evidence.fail_to_pass]) == ("proven", ["api/", "web/"])
    assert [run.name for run in evidence.runs].count("green with a planted failure") == 2

    crash = {"web/parcel.js": JS_BASE["parcel.js"].replace("trim()", "at(0)")}
    evidence = await verify_change(tmp_path / "one", under("api", HONEST) | crash, base)
    assert (evidence.verdict, evidence.regressions) == ("refuted", ["web/test/parcel.test.js::trims the label"])


async def test_suites_that_are_out_of_reach_or_broken_are_named_and_a_change_to_a_broken_one_is_refused(tmp_path):
    base = under("api", PROJECT) | under("other", PROJECT) | under("kit", BROKEN | {"notes.txt": "Calls the api."})
    evidence = await verify_change(tmp_path / "api", under("api", HONEST), base)
    assert (evidence.verdict, evidence.unaffected_suites) == ("proven", ["other"])
    assert [(gap.what, "no licence" in gap.why) for gap in evidence.not_run] == [("the suite kit", True)]
    with pytest.raises(RebutError, match="In the suite kit: No test passes"):
        await verify_change(tmp_path / "kit", {"kit/tool.py": "A = 1\n"}, base)


@pytest.mark.toolchains
async def test_the_set_up_of_a_workspace_fails_once_for_all_its_members(tmp_path):
    base = {"package.json": '{"workspaces": ["p/*"], "dependencies": {"x": "unknown:1"}}'}
    told = []
    LISTENER.set(told.append)
    with pytest.raises(RebutError, match="In the suite p/a: The set-up"):
        await verify_change(tmp_path, {"shared.js": ""}, base | under("p/a", JS_BASE) | under("p/b", JS_BASE))
    assert sum("Set-up: failed" in line for line in told) == 1


async def test_a_recipe_that_the_base_lacks_is_used_and_named(tmp_path):
    repo = make_repo(tmp_path / "repo", BASE | {"rebut.toml": "test = 'false {junit}'"}, HONEST)
    (recipe := tmp_path / "try.toml").write_text("test = 'python3 -m unittest'", "utf-8-sig")
    evidence = await verify_branch(quick_settings(), repo, "main", "head", Declarations(), recipe)
    assert (evidence.verdict, "--config try.toml" in evidence.detected) == ("proven", True)
