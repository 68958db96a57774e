import pytest

from rebut_delivery.forges.base import Thread
from rebut_delivery.forges.registry import Place, locate
from rebut_delivery.settings import DeliverySettings
from rebut_shared.errors import RebutError


def test_a_usual_variable_counts_only_for_its_own_host(monkeypatch):
    for name in ("GITHUB_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"):
        monkeypatch.setenv(name, f"{name}\r\n")
    assert DeliverySettings.load().secrets() == ["GITHUB_TOKEN", "GITLAB_TOKEN"]
    for forge in ("GITHUB", "GITLAB", "GITEA"):
        monkeypatch.setenv(f"REBUT_{forge}__URL", f"https://{forge.lower()}.example.com/")
    assert DeliverySettings.load().secrets() == ["GITEA_TOKEN"]
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.example.com")
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/shop")
    settings = DeliverySettings.load()
    assert settings.secrets() == ["GITHUB_TOKEN", "GITEA_TOKEN"]
    assert settings.delivery.repositories == ["https://github.example.com/acme/shop"]


def test_lists_can_be_set_by_variable(monkeypatch):
    monkeypatch.setenv("REBUT_DELIVERY__PROTECTED_PATHS", "infra/, *.tf")
    assert DeliverySettings.load().delivery.protected_paths == ["infra/", "*.tf"]


@pytest.mark.parametrize("account", [{"url": "https://me:hunter2@example.com"}, {"app_id": 7}, {"token": "hunter2 é"}])
def test_a_bad_account_is_named_without_its_secret(account):
    with pytest.raises(RebutError, match="Bad setting: github") as raised:
        DeliverySettings.load(github=account)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "place"),
    [
        ("https://github.com/a/b.js/issues/7#issuecomment-1", Place("github", "a/b.js", Thread(7))),
        ("https://GitHub.com/a/b/pull/7/files?w=1", Place("github", "a/b", Thread(7, is_pull=True))),
        ("https://github.com/a/b.git", Place("github", "a/b", None)),
        ("https://example.com:8443/code/a/b/c/-/work_items/7", Place("gitlab", "a/b/c", Thread(7))),
        ("https://example.com:8443/code/a/b/-/merge_requests/7/", Place("gitlab", "a/b", Thread(7, is_pull=True))),
        ("https://example.com:8443/other/a/b/-/issues/7", None),
        ("https://github.com.example.com/a/b/issues/7", None),
        ("https://github.com/../b/issues/7", None),
    ],
)
def test_an_address_belongs_to_one_forge_or_none(url, place):
    assert locate(DeliverySettings(gitlab={"url": "https://example.com:8443/code"}), url) == place
