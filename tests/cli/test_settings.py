"""What a person writes in a file is obeyed, or refused with the likely key."""

import json
import os
import re
import stat

import pytest
from typer.testing import CliRunner

from rebut_cli.evaluation.tasks import read_tasks
from rebut_cli.main import application
from rebut_cli.terminal.issue_reference import issue_address
from rebut_delivery.settings import DeliverySettings
from rebut_repo.project.config import parse_config
from rebut_shared.errors import RebutError
from rebut_shared.settings import Settings
from rebut_specialist.engines.choice import check_models
from rebut_specialist.settings import SpecialistSettings
from tests.support.repos import run_git

TOP = "at the top, above every [table]?"


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("approve_spec = true", "approve_spec under [run]?"),
        ("approve-spec = true", "approve_spec under [run]?"),
        ("[budget]\ndollars = 1", "[run.budget]?"),
        ("[run]\ndollars = 1", "dollars under [run.budget]?"),
        ("[run.budget]\ndolars = 1", "dollars?"),
        ('protected_paths = ["a"]', "protected_paths under [delivery]?"),
        ('[run]\nprotected_paths = ["a"]', "protected_paths under [delivery]?"),
        ('[run]\nmodel = "a"', f"model {TOP}"),
        ('modle = "a"', "model?"),
        ('github_token = "a"', "token under [github]?"),
        ("[Run]\ndebate = true", "[run]?"),
        ('[jira]\nurl = "a"', "[context.jira]?"),
        ('[endpoints.local]\nbaseurl = "a"', "base_url?"),
        ('[endpoints]\nbase_url = "a"', "base_url under [endpoints.NAME]?"),
    ],
)
def test_any_command_refuses_a_stray_key_in_the_operators_file(tmp_path, monkeypatch, written, advice):
    (tmp_path / "config.toml").write_text(written)
    monkeypatch.setenv("REBUT_CONFIG", str(tmp_path / "config.toml"))
    error = CliRunner().invoke(application(["verify"]), ["verify"]).exception
    assert error.cause.endswith(f"is not a known key. Did you mean {advice}")


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ('protected-paths = ["a"]', "protected_paths?"),
        ('[services.postgres]\nprotected_paths = ["a"]', f"protected_paths {TOP}"),
        ('[checks]\nlint = "a"\nprotected_paths = ["a"]', f"protected_paths {TOP}"),
        ('[checks]\ndirectory = "api"', f"directory {TOP}"),
        ("network = true", "network under [grants]?"),
        ('[suite.api]\ntest = "a"', "[suites]?"),
    ],
)
def test_a_stray_key_in_rebut_toml_is_told_its_place(written, advice):
    with pytest.raises(RebutError, match=re.escape(f"Did you mean {advice}")):
        parse_config(written.encode())


@pytest.mark.parametrize(
    ("table", "name", "meant"),
    [
        ("models", "implementor", "implementer"),
        ("efforts", "Challengers", "challenger"),
        ("models", "sandbox", "sandbox"),
    ],
)
def test_a_misspelt_role_is_refused_as_the_settings_load(table, name, meant):
    with pytest.raises(RebutError, match=f"{name} is no role. Did you mean {meant}"):
        SpecialistSettings.load(**{table: {name: "high"}})


def test_any_other_role_must_be_the_repositorys_own_or_marked_as_a_teams():
    settings = SpecialistSettings.load(model="all", models={"a11y": "own", "team-privacy": "other"})
    settings.refuse_unknown_roles(["a11y"])
    assert [settings.chain(role, "challenger", "build") for role in ("a11y", "privacy")] == [["own"], ["other"]]
    with pytest.raises(RebutError, match=r"names a11y.* write team-a11y"):
        settings.refuse_unknown_roles([])


def test_an_endpoint_that_nothing_would_use_is_refused():
    with pytest.raises(RebutError, match=r"Did you mean \[endpoints.openai\]"):
        check_models(SpecialistSettings.load(model="openai:m", endpoints={"opnai": {"base_url": "http://127.0.0.1:1"}}))


@pytest.mark.parametrize("value", ['["infra/", "*.{tf,hcl}"]', "infra/, *.{tf,hcl}", "infra/\n*.{tf,hcl}\n"])
def test_a_list_in_a_variable_is_json_or_has_commas(monkeypatch, value):
    monkeypatch.setenv("REBUT_DELIVERY__PROTECTED_PATHS", value)
    assert DeliverySettings.load().delivery.protected_paths == ["infra/", "*.{tf,hcl}"]


def test_a_task_has_no_stray_key_but_for_a_data_sets_own_columns(tmp_path):
    def read(**keys):
        task = {"repo": "a/b", "base": "main", "issue": "Mend it.", "testPatch": "x"} | keys
        (tmp_path / "tasks.jsonl").write_text(json.dumps(task))
        return read_tasks(tmp_path / "tasks.jsonl")[0]

    columns = {"patch": "", "hints_text": "", "version": "1", "environment_setup_commit": "", "PASS_TO_FAIL": "[]"}
    assert read(instance_id="a", FAIL_TO_PASS='["t"]', **columns).fail_to_pass == ["t"]
    for keys, advice in [
        ({"id": "a", "failsToPass": []}, "mean failToPass"),
        ({"id": "a", "timeout": 5}, "'timeout' is not a known key"),
        ({"instance_id": "a", "setpu": "make"}, "mean setup"),
    ]:
        with pytest.raises(RebutError, match=f"line 1.*{advice}"):
            read(**keys)


@pytest.mark.parametrize(
    ("remote", "words", "place"),
    [
        ("git@github.com:acme/shop.git", "12", "https://github.com/acme/shop"),
        ("https://me:hunter22@github.com/acme/shop/", "#12", "https://github.com/acme/shop"),
        ("ssh://git@gitlab.com:2222/acme/web/shop.git", "Issue #12", "https://gitlab.com/acme/web/shop"),
        ("http://127.0.0.1:3000/git/acme/shop.git", "acme/shop#12", "http://127.0.0.1:3000/git/acme/shop"),
    ],
)
def test_a_number_is_that_issue_of_the_remote(tmp_path, monkeypatch, remote, words, place):
    monkeypatch.setenv("REBUT_GITEA__URL", "http://127.0.0.1:3000/git")
    run_git(tmp_path, "init")
    run_git(tmp_path, "remote", "add", "origin", remote)
    assert issue_address(words, str(tmp_path)) == issue_address(words, place) == f"{place}/issues/12"


def test_a_name_that_leads_to_no_single_issue_is_refused_and_a_text_is_left_alone(tmp_path):
    run_git(tmp_path, "init")
    for words in ("12", "#12", "SHOP-12", "issue.md", "github.com/acme/shop/issues/12", "12, 13"):
        with pytest.raises(RebutError, match="whole address"):
            issue_address(words, str(tmp_path))
    for name in ("origin", "upstream"):
        run_git(tmp_path, "remote", "add", name, f"git@github.com:{name}/shop.git")
    with pytest.raises(RebutError, match=r"could be .*origin/shop/issues/12 or .*upstream/shop/issues/12"):
        issue_address("12", str(tmp_path))
    assert issue_address("upstream/shop#12", str(tmp_path)) == "https://github.com/upstream/shop/issues/12"
    assert not any(issue_address(words, str(tmp_path)) for words in ("12 is not even", "Refactor.", "修复12号错误"))


def test_the_cache_and_the_home_are_closed_also_where_they_were_open(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old").chmod(0o755)
    for cache, home in [("old", "new/home"), ("new/cache", "old")]:
        settings = Settings.load(cache=tmp_path / cache, home=tmp_path / home)
        assert [stat.S_IMODE(each.stat().st_mode) for each in (settings.cache, settings.home)] == [0o700, 0o700]
        (tmp_path / "old").chmod(0o755)


def test_a_shared_folder_stays_open_and_gets_a_private_cache_inside(tmp_path):
    tmp_path.chmod(0o1777)
    cache = Settings.load(cache=tmp_path, home=tmp_path).cache
    assert cache == tmp_path / f"rebut-{os.getuid()}"
    assert [stat.S_IMODE(each.stat().st_mode) for each in (tmp_path, cache)] == [0o1777, 0o700]
