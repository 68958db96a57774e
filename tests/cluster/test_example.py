"""The example, with each service in a process and a folder of its own."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import nats
import pytest
from jsonschema import Draft202012Validator
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from rebut_schemas import subjects
from rebut_shared.bus.retry import retry_outages
from tests.support.cli import Rebut, eventually
from tests.support.cluster import REPLIES, Cluster, chart
from tests.support.deployment import ROOT, render
from tests.support.models import ModelServer, recorded
from tests.support.programs import npm_package

pytestmark = pytest.mark.cluster

SUBSCRIBERS = ROOT / "examples/subscribers"
EVENT_SCHEMA = ROOT / "schemas/json/event.json"


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        export = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        for batch in export.resource_spans:
            (service,) = [each.value.string_value for each in batch.resource.attributes if each.key == "service.name"]
            self.server.spans += [(service, span) for scope in batch.scope_spans for span in scope.spans]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


async def add_a_subscriber_that_never_reads(cluster):
    async with await nats.connect(cluster.nats_url("subscriber")) as client:
        stall = partial(client.jetstream().add_consumer, "rebut-events", durable_name="stalled", max_ack_pending=1)
        await retry_outages(stall, 60)  # its copy of the stream may not be there yet


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, collector):
    """After one run, named `first`. The implementer that took its first turn was sent SIGTERM during that turn."""
    folder, script = tmp_path_factory.mktemp("cluster"), recorded(REPLIES)

    def interrupting(asked):
        if (asked.role, asked.number, asked.step) == ("implementer", 1, 1):
            (cluster.stopped,) = [each for each in cluster.serving("implementer") if metric(each, "in_flight")]
            cluster.stopped.child.send_signal(signal.SIGTERM)
            eventually(lambda: cluster.stopped.get("/readyz").status_code == 503)
        return script(asked)

    traces = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        "OTEL_BSP_SCHEDULE_DELAY": 200,
    }
    with ModelServer(interrupting) as model, Cluster(folder, chart(folder, model, defaults={"env": traces})) as cluster:
        cluster.start("implementer", replicas=2)
        cluster.start_rest()
        asyncio.run(add_a_subscriber_that_never_reads(cluster))
        cluster.first = cluster.finish(cluster.submit("first"))
        assert cluster.first.status == "delivered", cluster.first.stop
        eventually(lambda: not cluster.run("first").pending)
        yield cluster


def metric(process, suffix, **labels):
    samples = [
        each for family in text_string_to_metric_families(process.get("/metrics").text) for each in family.samples
    ]
    return sum(each.value for each in samples if each.name.endswith(suffix) and each.labels.items() >= labels.items())


def test_the_delivered_branch_is_proven(cluster, tmp_path):
    run = cluster.first
    verdict = Rebut(tmp_path).json("verify", "--repo", run.repo, "--base", run.base, "--head", run.branch)
    assert verdict["verdict"] == "proven"


def test_sigterm_finishes_the_turn_in_flight(cluster):
    assert cluster.stopped.child.wait(30) == 0
    assert [charge for charge in cluster.first.charges if charge.forfeit] == []


def test_every_service_had_the_rights_that_it_needed(cluster):
    assert cluster.api("GET", "/priors").is_success
    assert [process.log for process in cluster.processes if "permissions violation" in process.log.read_text()] == []


def test_logs_are_json_with_run_and_turn_and_no_password(cluster):
    for process in cluster.processes:
        lines = [json.loads(line) for line in process.log.read_text().splitlines()]
        assert [line for line in lines if line["level"] == "error"] == []
        assert all(line["run"] == "first" and line["turn"] for line in lines if line["event"] == "handled")
        assert not any(
            password in str(lines) for password in cluster.nats[0].container.env.values() if len(password) > 30
        )
    assert '"handled"' in cluster.serving("verifier")[0].log.read_text()


def test_probes_and_metrics(cluster):
    (orchestrator,), (roles,) = cluster.serving("orchestrator"), cluster.serving("juror")
    assert [orchestrator.get(path).status_code for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]
    assert metric(orchestrator, "rebut_events_total", type="rebut.run-delivered") == 1
    read = sum(charge.usage.input_tokens for charge in cluster.first.charges if charge.role == "juror")
    assert metric(roles, "rebut_tokens_total", role="juror", direction="input") == read > 0


def test_a_run_is_one_trace_across_services(cluster, collector):
    services = {f"rebut-{name}" for name in ("orchestrator", "specialist", "verifier", "delivery", "priors")}
    eventually(lambda: {service for service, _ in collector.spans} >= services, 30)
    spans = [span for _, span in collector.spans]
    (root,) = [span for span in spans if not span.parent_span_id]
    assert {span.trace_id for span in spans} == {root.trace_id}
    assert {span.parent_span_id for span in spans if span.kind == span.SPAN_KIND_CONSUMER} == {b"", root.span_id}
    assert Counter(span.name for span in spans)["invoke_agent implementer"] >= 2
    turns = {span.span_id for span in spans if span.name.startswith("invoke_agent")}
    assert {"chat", "execute_tool"} <= {span.name.split()[0] for span in spans if span.parent_span_id in turns}


async def test_the_events_fit_their_published_schema(cluster):
    events, validator = (
        await cluster.events(cluster.run("first")),
        Draft202012Validator(json.loads(EVENT_SCHEMA.read_text())),
    )
    assert sorted(event.sequence for event in events) == list(range(1, cluster.run("first").sequence + 1))
    for event in events:
        validator.validate(event.model_dump(mode="json"))


def test_the_python_subscriber_joins_late_and_replays(cluster):
    env = {**os.environ, "NATS_URL": cluster.nats_url("subscriber")}
    with subprocess.Popen([sys.executable, SUBSCRIBERS / "objections.py"], env=env, stdout=subprocess.PIPE) as python:
        lines = []
        try:
            while not lines or "delivered" not in lines[-1]:
                lines.append(next(python.stdout).decode().strip())
        finally:
            python.kill()
    raised = [f"first objection {objection.id} from {objection.role}" for objection in cluster.first.objections]
    assert [line for line in lines if " objection " in line] == raised != []
    assert lines[-2:] == ["first verdict proven", f"first delivered {cluster.first.branch}"]


def test_the_node_subscriber_needs_only_the_schemas(cluster, tmp_path):
    packages = json.loads((SUBSCRIBERS / "package.json").read_text())["dependencies"]
    (tmp_path / "node_modules").symlink_to(npm_package(*map("@".join, packages.items())))
    command = ["node", shutil.copy(SUBSCRIBERS / "follow.mjs", tmp_path), "first", EVENT_SCHEMA]
    env = {**os.environ, "NATS_URL": cluster.nats_url("subscriber")}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    lines = [line.split() for line in done.stdout.splitlines()]
    assert [int(sequence) for sequence, _, _ in lines] == list(range(1, len(lines) + 1))
    assert lines[-1][2] == "rebut.run-delivered"


def test_the_autoscaler_finds_each_roles_queue(cluster):
    manifests = render({"specialists": {"model": "openai:mock", "autoscaling": {"enabled": True}}})
    triggers = [each["spec"]["triggers"][0]["metadata"] for each in manifests if each["kind"] == "ScaledObject"]
    url = f"http://{cluster.nats[0].address}:8222/jsz?consumers=true"
    known = {
        (account["name"], stream["name"], consumer["name"])
        for account in httpx.get(url, trust_env=False).json()["account_details"]
        for stream in account.get("stream_detail", [])
        for consumer in stream.get("consumer_detail", [])
    }
    assert set() < {(trigger["account"], trigger["stream"], trigger["consumer"]) for trigger in triggers} <= known


async def test_a_poison_message_fails_its_run_visibly(cluster):
    (verifier,) = cluster.serving("verifier")
    assert verifier.stop(signal.SIGTERM) == 0
    cluster.submit("poisoned")
    work = eventually(lambda: next((job for job in cluster.run("poisoned").pending if job.service == "verifier"), None))
    async with cluster.bus("orchestrator") as bus:
        queued = await bus.jetstream.get_last_msg("rebut-work", subjects.work("verifier"))
        await bus.jetstream.delete_msg("rebut-work", queued.seq)
        poison = json.dumps({"id": work.id, "run": "poisoned", "type": work.kind}).encode()
        await bus.jetstream.publish(subjects.work("verifier"), poison)
        verifier.start()
        run = cluster.finish("poisoned")
        assert (await bus.jetstream.get_last_msg("rebut-dead", "rebut.dead.verifier")).data == poison
    assert (run.status, "rebut.dead.verifier" in run.stop.next_step) == ("failed", True)
