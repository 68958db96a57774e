import asyncio
import json
import subprocess

import pytest

from rebut_cli.doctor import checkups
from rebut_shared.binaries import find_program
from rebut_shared.errors import RebutError
from tests.support.cli import eventually
from tests.support.models import HttpError, ModelServer
from tests.support.tiny import script


def test_doctor_tries_each_model_and_says_how_to_mend_each_failure(rebut):
    rebut.config.write_text('modle = "openai:good"\n[run.budget]\ndolars = 5\n')
    with ModelServer(lambda asked: script(asked) if asked.model == "good" else HttpError(401)) as server:
        rebut.env |= server.env | {"REBUT_SANDBX": "none"}
        report = rebut.json("doctor", "--model", "openai:good", "--challenger-model", "openai:locked", exits=1)
    failed = {check["name"]: f"{check['detail']} {check['nextStep']}" for check in report["checks"] if not check["ok"]}
    assert set(failed) == {"settings", "model"}
    for words in ("Did you mean model?", "dolars", "Did you mean REBUT_SANDBOX?"):
        assert words in failed["settings"]
    assert "openai:locked refused the key" in failed["model"]
    assert "OPENAI_API_KEY" in failed["model"]
    passed = [check["name"] for check in report["checks"] if check["ok"]]
    assert passed == ["git", "bus", "sandbox", "model", "forges"]


async def test_doctor_tells_whether_nats_has_jetstream(nats_url, monkeypatch, tmp_path):
    def examine(url):
        monkeypatch.setenv("REBUT_NATS__URL", url)
        return dict(checkups({}, server=None, repo=None))["bus"]()

    assert "answers, with JetStream" in await examine(nats_url)
    arguments = ("--addr", "127.0.0.1", "--port", "-1", "--ports_file_dir", tmp_path)
    plain = await asyncio.create_subprocess_exec(find_program("nats-server"), *arguments, stderr=subprocess.DEVNULL)
    try:
        ports = eventually(lambda: "".join(path.read_text() for path in tmp_path.glob("*.ports")))
        with pytest.raises(RebutError, match="Run it with --jetstream"):
            await examine(json.loads(ports)["nats"][0])
    finally:
        plain.kill()
        await plain.wait()


async def test_doctor_names_a_wrong_nats_password_every_time(nats_url, monkeypatch):
    monkeypatch.setenv("REBUT_NATS__URL", f"nats://{nats_url.partition('@')[2]}")
    monkeypatch.setenv("REBUT_NATS__PASSWORDS__VERIFIER", "wrong")
    examine = dict(checkups({}, server=None, repo=None))["bus"]
    for _ in range(200):  # the server hangs up as it refuses, and the two race
        with pytest.raises(RebutError, match="Authorization Violation"):
            await examine()


async def test_doctor_checks_the_project_without_setting_it_up(repo, monkeypatch):
    def examine(config):
        (repo / "rebut.toml").write_text(config)
        return dict(checkups({}, server=None, repo=None))["project"]()

    monkeypatch.chdir(repo)
    found = await examine('setup = "exit 1"\n[checks]\nlint = "false"\n')
    for words in ("python3 -m unittest", "toolchains: Python 3", "checks: lint"):
        assert words in found
    with pytest.raises(RebutError, match="is wrong: tset"):
        await examine('tset = "x"')
