"""`rebut serve` on its own."""

import json
import signal
import socket

import pytest
import yaml

from deploy import nats_users
from rebut_cli.hosting.cluster.node import NOTIFIER, Node
from rebut_cli.hosting.cluster.settings import ROLES
from rebut_cli.hosting.wiring import SERVICES
from rebut_shared.errors import RebutError
from tests.support.cli import Rebut
from tests.support.deployment import CHART


def test_the_nats_users_are_not_stale():
    assert [file for file, text in nats_users.files().items() if file.read_text() != text] == [], "Run `make schemas`."


def test_the_chart_lists_every_service_and_role():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert (set(values["roles"]), {*values["services"], "specialist"}) == (set(ROLES), {*SERVICES, NOTIFIER})
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert set(schema["properties"]["roles"]["propertyNames"]["enum"]) == set(ROLES)


def test_an_unknown_name_is_refused_with_the_known_ones():
    with pytest.raises(RebutError, match=r"no service or role implementor.*implementer"):
        Node(["verifier", "implementor"])


async def test_no_bus_is_guessed(monkeypatch):
    with pytest.raises(RebutError, match="Set REBUT_NATS__URL"):
        await Node(["context"]).run()


def test_a_wrong_password_stops_it_and_is_not_shown(tmp_path, nats_url):
    url = f"nats://{nats_url.partition('@')[2]}"
    rebut = Rebut(tmp_path, REBUT_NATS__URL=url, REBUT_NATS__PASSWORDS__CONTEXT="canary", REBUT_SERVE__PORT="0")
    done = rebut.run("serve", "context")
    assert (done.returncode, "Authorization Violation" in done.stderr, "canary" in done.stderr) == (2, True, False)
    assert "REBUT_NATS__PASSWORDS__CONTEXT" in done.stderr


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({}, "No model is named"),
        ({"REBUT_MODEL": "sonnet"}, "names no engine"),
        ({"REBUT_MODEL": "anthropic:mock"}, "ANTHROPIC_API_KEY"),
    ],
)
def test_a_role_without_a_usable_model_does_not_start(tmp_path, nats_url, variables, complaint):
    done = Rebut(tmp_path, REBUT_NATS__URL=nats_url, REBUT_SERVE__PORT="0", **variables).run("serve", "juror")
    assert (done.returncode, complaint in done.stderr) == (2, True)


def test_it_says_that_it_waits_for_the_orchestrator(tmp_path, nats_url):
    with Rebut(tmp_path, REBUT_NATS__URL=nats_url, REBUT_SERVE__PORT="0").start("serve", "context") as process:
        line = process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        assert "The orchestrator has not made the queues yet" in json.loads(line)["error"]
        assert process.wait(30) == 0


def test_it_waits_for_nats_and_stops_on_sigterm_meanwhile(tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        rebut = Rebut(tmp_path, REBUT_NATS__URL=f"nats://127.0.0.1:{refusing.getsockname()[1]}", REBUT_SERVE__PORT="0")
        with rebut.start("serve", "context") as process:
            line = process.stderr.readline()
            process.send_signal(signal.SIGTERM)
            assert json.loads(line).items() >= {"event": "trouble with NATS", "service": "context"}.items()
            assert process.wait(30) == 0
