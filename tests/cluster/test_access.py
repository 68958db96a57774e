"""TLS and credentials files, on the real server."""

import asyncio
from dataclasses import replace

import pytest
import trustme

from deploy import nats_users
from rebut_cli import doctor
from rebut_cli.hosting.cluster.settings import USERS, ClusterSettings
from rebut_shared.errors import RebutError
from tests.support.cli import eventually
from tests.support.cluster import Cluster, chart
from tests.support.operators import Operator


def tls_secret(*names):
    authority = trustme.CA()
    issued = authority.issue_cert(*names)
    files = {"ca.crt": authority.cert_pem, "tls.crt": issued.cert_chain_pems[0], "tls.key": issued.private_key_pem}
    return {name: blob.bytes().decode() for name, blob in files.items()}


def examine(**nats):
    return asyncio.run(doctor._cluster_bus(ClusterSettings.load(nats=nats)))


@pytest.mark.cluster
def test_the_chart_encrypts_clients_routes_and_subscribers(tmp_path):
    cluster = Cluster(tmp_path, {})
    secrets = {"tls": tls_secret(*cluster.network.addresses[:9])}
    cluster.containers = chart(tmp_path, secrets=secrets, nats={"tlsSecret": "tls", "replicas": 3})
    with cluster:
        (orchestrator,) = cluster.start("orchestrator")
        orchestrator.wait_until_ready()  # so the three have met, and hold its streams
        assert cluster.nats[0].varz()["cluster"]["tls_required"]
        (events,) = cluster.servers("events")
        eventually(lambda: events.varz()["jetstream"]["stats"]["reserved_storage"])  # by the subscriber's copy
        assert events.varz()["tls_required"]

        url, trusted = cluster.nats_url("juror").replace("nats:", "tls:"), orchestrator.path("/etc/nats-ca/ca.crt")
        assert [file.name for file in trusted.parent.iterdir()] == ["ca.crt"]
        assert "with JetStream" in examine(url=url, ca_file=trusted)
        with pytest.raises(RebutError, match="certificate verify failed"):
            examine(url=url)
        with pytest.raises(RebutError, match=r"Authorization Violation.*REBUT_NATS__SUBSCRIBERS__AUDIT_LOG"):
            examine(url=url, ca_file=trusted, subscribers={"audit_log": f"tls://{events.address}:4222"})


@pytest.mark.cluster
def test_credentials_files_and_client_certificates(tmp_path):
    operator, cluster = Operator(), Cluster(tmp_path, {})
    tls = tls_secret(*cluster.network.addresses[:9])
    for name, text in tls.items():
        (tmp_path / name).write_text(text)
    own = {f"nats-{user}": operator.credentials(nats_users.of_user(user)) for user in USERS}
    values = {
        "credentialsSecret": "own",
        "nats": {"url": "tls://nats:4222", "credentialsFiles": True, "caSecret": "tls"},
        "events": {"subscribers": []},
        "config": {"nats": {"cert_file": str(tmp_path / "tls.crt"), "key_file": str(tmp_path / "tls.key")}},
    }
    secrets = {"own": own | {"mongodb": "m", "gateway-token": "t"}, "tls": tls}
    cluster.containers = chart(tmp_path, secrets=secrets, **values)
    server = chart(tmp_path, secrets=secrets, nats={"tlsSecret": "tls"})["nats-0"]
    listener = server.mounts["/etc/nats"]["nats.conf"].partition("users.conf")[2].replace("}", ", verify: true}")
    mounts = server.mounts | {"/etc/nats": {"nats.conf": operator.server_config() + listener}}
    cluster.containers["nats"] = replace(server, mounts=mounts)
    with cluster:
        for process in [*cluster.start("orchestrator"), *cluster.start("context")]:
            assert "violation" not in process.wait_until_ready().log.read_text()

        file = tmp_path / "juror.creds"
        nats = {"url": f"tls://{cluster.nats[0].address}:4222", "ca_file": tmp_path / "ca.crt"}
        nats |= {"credentials": {"juror": file}}
        file.write_text(own["nats-juror"], encoding="utf-8-sig", newline="\r\n")
        assert "for juror" in examine(**nats, **values["config"]["nats"])
        with pytest.raises(RebutError, match="Cannot connect to NATS as juror"):
            examine(**nats)
        file.write_text(Operator().credentials(nats_users.of_user("juror")))
        with pytest.raises(RebutError, match=r"Authorization Violation.*juror\.creds"):
            examine(**nats, **values["config"]["nats"])


def test_a_server_without_tls_is_refused_where_tls_was_asked_for(nats_url):
    with pytest.raises(RebutError, match="secure connection"):
        examine(url=nats_url.replace("nats:", "tls:"))


@pytest.mark.parametrize(
    ("nats", "complaint"),
    [
        ({"passwords": {"specialist": "x"}}, "no user specialist, only orchestrator.*implementer"),
        ({"passwords": {"test_engineer": "x"}, "credentials": {"test-engineer": "x"}}, "both a password and a cred"),
        ({"url": "nats://127.0.0.1:1", "ca_file": __file__}, "need an address that starts with tls://"),
        ({"key_file": __file__}, "key_file needs cert_file"),
        ({"ca_file": __file__}, "must hold certificates in PEM"),
        ({"cert_file": __file__}, "must be PEM"),
        ({"credentials": {"juror": __file__}}, "does not hold a user's JWT and seed"),
        ({"credentials": {"juror": f"{__file__}.creds"}}, "Cannot read .*No such file"),
    ],
)
def test_what_cannot_work_is_refused_by_name(nats, complaint):
    with pytest.raises(RebutError, match=complaint):
        ClusterSettings.load(nats={"url": "tls://127.0.0.1:1"} | nats).nats.access("tls://", "juror").security()
