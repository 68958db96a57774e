"""A real model on a real server. It is far too small for the work, and Rebut must not pretend otherwise."""

import json
import socket
import subprocess
from contextlib import suppress

import httpx
import pytest
import tomli_w

from tests.local_model.smollm import llama_server, weights
from tests.support.cli import Rebut, eventually
from tests.support.tiny import ISSUE, tiny_repo

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(3600)]

CONTEXT, OUTPUT = 8192, 400
BUDGET = {"tokens": 150_000, "seconds": 3000}


@pytest.fixture
def url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size {CONTEXT} --seed 1"
    command = ["nice", llama_server(), "--model", weights(), *options.split()]

    def is_up():
        assert server.poll() is None, (tmp_path / "llama.log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    with (tmp_path / "llama.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            eventually(is_up)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_a_run_ends_within_its_budget_in_a_clear_failure_or_a_proven_change(tmp_path, url):
    rebut, repo = Rebut(tmp_path / "rebut"), tiny_repo(tmp_path / "repo")
    endpoint = {"engine": "openai", "base_url": f"{url}/v1", "context_tokens": CONTEXT, "output_tokens": OUTPUT}
    run = {"budget": BUDGET, "turn": {"steps": 2}}  # on the last step, the server enforces the schema
    rebut.config.write_text(tomli_w.dumps({"endpoints": {"local": endpoint | {"concurrency": 1}}, "run": run}))

    options = ("--model", "local:smollm2", "--record", tmp_path / "replies.yaml", "--json")
    done = rebut.run("run", ISSUE, "--repo", repo, *options, timeout=BUDGET["seconds"] + 120)

    print(done.stderr)
    result = json.loads(done.stdout)
    usage = result["usage"]
    print(result["status"], result["stop"], usage)
    assert (result["status"], done.returncode) in {("delivered", 0), ("failed", 1), ("waiting", 3)}
    if result["status"] == "delivered":
        assert result["evidence"]["verdict"] == "proven"
    else:
        assert result["stop"]["reason"]
        assert result["stop"]["kind"] != "outage", "the server was up, so Rebut misread it"
    assert "Traceback" not in done.stderr
    assert 0 < usage["inputTokens"] + usage["outputTokens"] <= BUDGET["tokens"]
    assert not usage["estimated"]
    assert usage["outputTokens"] <= usage["calls"] * OUTPUT
