import asyncio

import pytest

from rebut_cli.hosting.cluster.settings import USERS
from tests.support.cli import eventually
from tests.support.cluster import REPLIES, Cluster
from tests.support.deployment import from_compose
from tests.support.models import ModelServer, recorded
from tests.support.programs import conda_program
from tests.support.receivers import Receivers


@pytest.mark.cluster
def test_the_compose_file_runs_the_example(tmp_path):
    (tmp_path / "config.toml").write_text(f'gateway.repositories = ["{tmp_path}/repos"]\n')
    with ModelServer(recorded(REPLIES)) as model, Receivers(tmp_path) as receivers:
        variables = {"REBUT_MODEL": "anthropic:mock", "REBUT_CONFIG": tmp_path / "config.toml", **model.env}
        variables |= {"COMPOSE_PROFILES": "notifier", "REBUT_NOTIFIER__ADDRESSES__MAIL": receivers.addresses["mail"]}
        with Cluster(tmp_path, from_compose(tmp_path, variables)) as cluster:
            cluster.start_rest()
            run = cluster.finish(cluster.submit("first"))
            assert "rebut.run-delivered" in {event.type for event in asyncio.run(cluster.events(run))}
            [mail] = eventually(lambda: receivers.got["mail"])
    assert run.status == "delivered", run.stop
    assert mail.startswith("Rebut delivered: ")
    assert [name for name, each in cluster.containers.items() if "ANTHROPIC_API_KEY" in each.env] == ["specialist"]


@pytest.mark.cluster
def test_make_env_keeps_the_passwords_that_there_are(tmp_path):
    containers = from_compose(tmp_path, {"REBUT_MODEL": "openai:mock", "MONGODB_PASSWORD": "old"})
    assert containers["mongodb"].env["MONGO_INITDB_ROOT_PASSWORD"] == "old"
    assert len(set(containers["nats"].env.values())) == len(USERS)


@pytest.mark.cluster
@pytest.mark.parametrize(("restricted", "profile"), [("1", "rebut-sandbox"), ("0", "unconfined")])
def test_the_sandbox_gets_a_named_profile_where_apparmor_restricts(tmp_path, monkeypatch, restricted, profile):
    """With a stand-in for the kernel's setting: this shows what is asked for, not that AppArmor grants it."""
    (tmp_path / "cat").write_text(f"#!/bin/sh\necho {restricted}\n")
    (tmp_path / "cat").chmod(0o755)
    conda_program("docker-compose", "docker-compose")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    containers = from_compose(tmp_path, {"REBUT_MODEL": "openai:mock"})
    assert {name for name, each in containers.items() if f"apparmor={profile}" in each.security} == {
        "specialist",
        "verifier",
    }
