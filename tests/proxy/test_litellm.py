"""The example through software that is not ours: LiteLLM's proxy, on loopback, in front of the scripted model."""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import tomli_w
import yaml

from tests.support.cli import EXAMPLE, Rebut, eventually, example_repo
from tests.support.models import KEY, ModelServer, recorded
from tests.support.programs import installed

pytestmark = pytest.mark.proxy

PACKAGE = "litellm[proxy]==1.108.22"
PROXY_KEY = "sk-dummy-key-for-the-proxy"
MODELS = {"deepseek": "deepseek/deepseek-reasoner", "gpt": "openai/gpt-6.2-sol", "claude": "anthropic/claude-opus-5-6"}


def install(folder):
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", folder, PACKAGE], check=True)


@pytest.fixture(scope="module")
def model():
    with ModelServer(recorded(EXAMPLE / "replies.yaml")) as server:
        yield server


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("litellm")
    routes = [
        {"model_name": name, "litellm_params": {"model": route, "api_base": model.url, "api_key": KEY}}
        for name, route in MODELS.items()
    ]
    (folder / "config.yaml").write_text(yaml.safe_dump({"model_list": routes}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = installed(PACKAGE, install) / "bin" / "litellm"
    command = [program, "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    dead_end = {"https_proxy": model.url, "no_proxy": "127.0.0.1"}  # whatever else it would fetch, it cannot
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LITELLM_MASTER_KEY": PROXY_KEY, **offline, **dead_end}

    def is_up():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health/liveliness", trust_env=False).is_success

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as server,
    ):
        try:
            eventually(is_up, timeout=240)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("api", "name", "upstream"),
    [
        ("chat", "deepseek", "chat"),
        ("responses", "gpt", "responses"),
        ("messages", "claude", "messages"),
        ("chat", "claude", "messages"),
    ],
)
def test_the_example_is_delivered(tmp_path, proxy, model, api, name, upstream):
    rebut, repo = Rebut(tmp_path / "rebut", PROXY_KEY=PROXY_KEY), example_repo(tmp_path / "repo")
    engine, url = ("anthropic", proxy) if api == "messages" else ("openai", f"{proxy}/v1")
    endpoint = {"engine": engine, "base_url": url, "api": api, "key_variable": "PROXY_KEY", "retries": 0}
    rebut.config.write_text(tomli_w.dumps({"endpoints": {"proxy": endpoint}}))
    model.requests.clear()

    result = rebut.json("run", "--file", EXAMPLE / "issue.md", "--repo", repo, "--model", f"proxy:{name}")

    assert (result["status"], result["evidence"]["verdict"]) == ("delivered", "proven")
    answered = [asked for asked in model.requests if not asked.refusal]
    assert {(asked.api, asked.body["stream"]) for asked in answered} == {(upstream, True)}
    assert not any("record of your work" in asked.prompt for asked in answered)
    assert (result["usage"]["calls"], result["usage"]["estimated"]) == (len(answered), False)
