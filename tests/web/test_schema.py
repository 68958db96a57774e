import asyncio
import os
import sys
from pathlib import Path

import pytest

from tests.gateway.stage import TOKEN

pytestmark = pytest.mark.web

CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"


async def test_schemathesis_finds_no_server_error(stage, tmp_path):
    await stage.waiting("Fix it.", run="known", overrides={"approveSpec": True})
    await stage.waiting(run="to-cancel")
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{stage.url}/openapi.json", "--header", f"Authorization: Bearer {TOKEN}", "--checks", CHECKS),
        *("--seed", "1", "--max-examples", "20", "--phases", "fuzzing", "--generation-database", "none"),
        cwd=tmp_path,
        env=os.environ | {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schema_hooks.py"))},
        stdout=asyncio.subprocess.PIPE,
    )
    report = (await process.communicate())[0].decode()
    print(report)
    assert process.returncode == 0
    assert (await stage.read("known"))["guidance"], "no generated answer reached the orchestrator"
    assert len((await stage.client.get("/api/runs")).json()["runs"]) > 2, "no generated request started a run"
