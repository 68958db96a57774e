"""`rebut doctor` against a real NATS and MongoDB."""

import pymongo
import pytest

from rebut_cli import doctor
from rebut_shared.errors import RebutError
from tests.support.cli import EXAMPLE, Rebut
from tests.support.cluster import Cluster, chart

pytestmark = pytest.mark.cluster


def test_doctor_tells_a_usable_bus_and_store_from_ones_that_refuse_it(tmp_path):
    def diagnose(password, store, exits):
        variables = {"REBUT_NATS__PASSWORDS__VERIFIER": password, "REBUT_MONGODB__URL": store}
        rebut = Rebut(tmp_path / "rebut", REBUT_NATS__URL=f"nats://{cluster.nats[0].address}:4222", **variables)
        report = rebut.json("doctor", "--model", f"replay:{EXAMPLE / 'replies.yaml'}", exits=exits)
        assert "canary" not in str(report)
        return {check["name"]: check["detail"] for check in report["checks"] if check["ok"] == (not exits)}

    with Cluster(tmp_path, chart(tmp_path)) as cluster:
        passed = diagnose(cluster.password("verifier"), cluster.mongodb_url(), exits=0)
        with pymongo.MongoClient(cluster.mongodb_url()) as client:
            client.admin.command("createUser", "reader", pwd="canary", roles=["readAnyDatabase"])
        failed = diagnose("canary", f"mongodb://reader:canary@{cluster.mongodb.address}:27017", exits=1)

    assert "with JetStream, for verifier" in passed["bus"]
    assert "can be written" in passed["store"]
    assert set(failed) == {"bus", "store"}
    assert "Authorization Violation" in failed["bus"]
    assert "not authorized" in failed["store"]


async def test_doctor_asks_more_of_several_nats_nodes_than_of_one(tmp_path, nats_url, monkeypatch):
    def examine(url):
        monkeypatch.setenv("REBUT_NATS__URL", url)
        return dict(doctor.checkups({}, server=None, repo=None))["bus"]()

    with Cluster(tmp_path, chart(tmp_path, nats={"replicas": 3})) as cluster:
        assert "with JetStream" in await examine(cluster.nats_url("verifier"))
        monkeypatch.setattr(doctor, "OLDEST_CLUSTERED_NATS", (99, 0))
        with pytest.raises(RebutError, match=r"too old for several nodes\. Run 99\.0 or later"):
            await examine(cluster.nats_url("verifier"))
    assert "with JetStream" in await examine(nats_url)
