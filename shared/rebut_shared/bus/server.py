"""A disposable nats-server for local mode: on loopback, behind a random token, and gone with its parent."""

import asyncio
import json
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from rebut_shared.binaries import find_program
from rebut_shared.errors import RebutError

# The shell outlives a parent that is killed just long enough to see its pipe close, and to clean up.
WATCHDOG = '"$0" -c "$1/nats.conf" & read -r _; kill -9 $!; wait; rm -rf "$1"'
START_SECONDS = 30


@asynccontextmanager
async def local_server() -> AsyncIterator[str]:
    """Yields the server's URL, token included. Its files live in a private temporary folder."""
    program = find_program("nats-server")
    folder, token = Path(tempfile.mkdtemp(prefix="nats-")), secrets.token_hex(16)
    config = {
        "listen": "127.0.0.1:-1",
        "authorization": {"token": token},
        "jetstream": {"store_dir": str(folder)} | await _syncing(program),
        "ports_file_dir": str(folder),
        "log_file": str(folder / "nats.log"),
    }
    (folder / "nats.conf").write_text(json.dumps(config, ensure_ascii=False, indent=1), encoding="utf-8")
    process = await asyncio.create_subprocess_exec(
        *("sh", "-c", WATCHDOG, program, folder),
        stdin=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={"PATH": "/usr/bin:/bin"},
        start_new_session=True,  # Ctrl-C is for Rebut, which still needs the bus to hand work back
    )
    try:
        yield (await _address(folder)).replace("://", f"://{token}@")
    finally:
        await process.communicate(b"\n")
        shutil.rmtree(folder, ignore_errors=True)


async def _syncing(program: Path) -> dict[str, str]:
    """Version 2.9 refuses the setting. There too no run rests on the bus, which starts empty each time."""
    process = await asyncio.create_subprocess_exec(program, "--version", stdout=asyncio.subprocess.PIPE)
    version, _ = await process.communicate()
    return {} if b"v2.9." in version else {"sync_interval": "always"}


async def _address(folder: Path) -> str:
    for _ in range(START_SECONDS * 200):
        for ports in folder.glob("*.ports"):
            if text := ports.read_text():
                return str(json.loads(text)["nats"][0])
        await asyncio.sleep(0.005)
    log = folder / "nats.log"
    said = log.read_text(errors="replace")[-500:] if log.exists() else "nothing"
    raise RebutError(f"nats-server did not start. It said: {said}", "Rebut needs version 2.9 or later.")
