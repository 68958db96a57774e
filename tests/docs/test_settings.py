"""The generated reference of settings."""

import tomllib

from rebut_orchestrator.settings import OrchestratorSettings
from schemas import settings_reference as reference


def test_the_page_is_not_stale():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "Run `make schemas`."


def test_every_setting_has_a_description():
    settings = [*reference.operator_settings(), *reference.project_settings()]

    assert [f"{each.table}.{each.key}" for each in settings if each.key and not each.description] == []


def test_a_nested_default_is_the_one_in_effect():
    shown = {each.key: each.default.strip("`") for each in reference.operator_settings() if each.table == "run.budget"}
    written = tomllib.loads("\n".join(f"{key} = {value}" for key, value in shown.items() if value))

    assert written == OrchestratorSettings.load().run.budget.model_dump(by_alias=False, exclude_none=True) != {}
