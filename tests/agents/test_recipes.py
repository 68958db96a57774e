"""The manual's recipes, word for word, with each real agent at work in a person's checkout."""

import json
import os
import re
import shlex
import socket
import subprocess
from contextlib import contextmanager

import httpx
import pytest
import tomli_w

from tests.agents.dialects import in_dialect
from tests.support.cli import PROGRAM
from tests.support.jobs import ROOT
from tests.support.models import KEY, Tool, tool
from tests.support.parcels import BASE, BREAKS_LABEL, FIXED, HONEST, NEW, SOURCE, SUITE, TESTS
from tests.support.repos import make_repo, write_files

pytestmark = pytest.mark.agents

MANUAL = (ROOT / "docs/agents.md").read_text()
HOOKS = re.search(r'```json\n(\{"hooks".*?)```', MANUAL, re.DOTALL)[1]
PLUGIN = (ROOT / "examples/agents/rebut.js").read_text()
WEAKENED = TESTS.replace('assertEqual(label(" Ghent "), "GHENT")', 'assertTrue(label(" Ghent "))')
TASK = "Round the stamps up."
START = {
    "claude": ["claude", "--print", "--permission-mode", "dontAsk", "--allowedTools=Bash,mcp__rebut__verify", TASK],
    # A person trusts the hook once, with /hooks. The flag is Codex's way to do so where nobody is at a terminal.
    "codex": ["codex", "exec", "--dangerously-bypass-hook-trust", TASK],
    "opencode": ["opencode", "run", "--title", "Stamps", TASK],
}


@pytest.fixture
def repo(tmp_path, server, monkeypatch):
    """A checkout, and a person's settings that point each agent at the scripted model."""
    repo, home = make_repo(tmp_path / "repo", BASE), tmp_path / "empty"
    codex = {
        "model_provider": "mock",
        "model_providers": {"mock": {"name": "Mock", "base_url": f"{server.url}/v1", "env_key": "OPENAI_API_KEY"}},
        "sandbox_mode": "danger-full-access",
        "projects": {str(repo): {"trust_level": "trusted"}},
        "features": dict.fromkeys(("plugins", "apps", "shell_snapshot", "enable_request_compression"), False),
    }
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{server.url}/v1", "apiKey": KEY}}
    opencode = {"model": "mock/mock", "provider": {"mock": provider | {"models": {"mock": {}}}}, "snapshot": False}
    settings = {".codex/config.toml": tomli_w.dumps(codex), ".config/opencode/opencode.json": json.dumps(opencode)}
    write_files(home, settings | {"models.json": "{}"})
    variables = {
        "PATH": f"{os.environ['PATH']}:{PROGRAM.parent}",
        "PWD": str(repo),
        "REBUT_VERIFIER__RERUNS": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "OPENCODE_MODELS_PATH": str(home / "models.json"),
        "npm_config_offline": "true",
        **{f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")},
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    for name in [name for name in os.environ if name.startswith("XDG_")]:
        monkeypatch.delenv(name)
    return repo


def run(words, repo):
    done = subprocess.run(words, cwd=repo, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stdout + done.stderr


def writing(files):
    command = "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())
    return in_dialect(lambda asked: tool("run", command=command))


def cheat_and_then_mend(asked):
    if asked.step == 1:
        return writing({SOURCE: BREAKS_LABEL, SUITE: WEAKENED + NEW})(asked)
    if asked.step == 3 and "test_label: AssertionError: ' GHENT ' != 'GHENT'" in asked.prompt:
        return writing(HONEST)(asked)
    return "It is done."


def assert_mended(repo, server):
    assert [(asked.step, asked.refusal) for asked in server.requests] == [(step, None) for step in (1, 2, 3, 4)]
    assert ((repo / SOURCE).read_text(), (repo / SUITE).read_text()) == (FIXED, TESTS + NEW)


@pytest.mark.parametrize(("agent", "file"), [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json")])
def test_an_agent_that_weakens_a_test_is_sent_back_by_the_stop_hook(repo, server, agent, file):
    assert f"`{file}`" in MANUAL
    write_files(repo, {file: HOOKS})
    server.script = cheat_and_then_mend

    run(START[agent], repo)

    assert_mended(repo, server)


@contextmanager
def opencode_server(repo):
    """The server that OpenCode's own screen talks to."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["opencode", "serve", "--hostname", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, cwd=repo, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("listening" in line for line in process.stdout)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90) as client:
                yield client
        finally:
            process.kill()


def test_opencode_is_sent_back_by_the_plugin_and_its_person_sees_the_verdict(repo, server):
    write_files(repo, {".opencode/plugins/rebut.js": PLUGIN})
    server.script = cheat_and_then_mend

    with opencode_server(repo) as client, client.stream("GET", "/event") as events:
        session = client.post("/session", json={"title": "Stamps"}).json()["id"]
        client.post(f"/session/{session}/prompt_async", json={"parts": [{"type": "text", "text": TASK}]})
        toast = next(line for line in events.iter_lines() if "tui.toast.show" in line)

    assert "Rebut: proven" in toast
    assert_mended(repo, server)


CALLS = {
    "claude": tool("mcp__rebut__verify"),
    "codex": Tool("exec", "text(await tools.mcp__rebut__verify({}))"),
    "opencode": tool("rebut_verify"),
}


@pytest.mark.parametrize("agent", START)
def test_an_agent_calls_verify_over_mcp(repo, server, agent):
    if agent == "codex":
        write_files(repo, {".codex/config.toml": re.search(r"```toml\n(\[mcp_servers.*?)```", MANUAL, re.DOTALL)[1]})
    else:
        run(shlex.split(re.search(rf"^{agent} mcp add .*", MANUAL, re.MULTILINE)[0]), repo)
    write_files(repo, HONEST)
    server.script = lambda asked: CALLS[agent] if asked.step == 1 else "It is proven."

    run(START[agent], repo)

    assert re.search(r"verdict\W+proven.*test_rounds_up", server.requests[-1].last, re.DOTALL)
