"""What `rebut doctor` examines. A checkup tells what it found, or raises RebutError with the way to mend it."""

import difflib
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import nats.errors
from nats.aio.client import Client

from rebut_cli.ci.seal import StateSettings
from rebut_cli.client.remote import RemoteClient
from rebut_cli.hosting import single_process, wiring
from rebut_cli.hosting.cluster.settings import ClusterSettings
from rebut_cli.hosting.home import Home
from rebut_cli.hosting.run_locks import Flags
from rebut_cli.settings import CliSettings
from rebut_delivery.intake import check_rights
from rebut_delivery.settings import DeliverySettings
from rebut_repo.git import git_text
from rebut_repo.sandbox import Sandbox, SandboxSettings
from rebut_schemas.queries import ListRuns
from rebut_shared.binaries import find_program
from rebut_shared.bus import Bus
from rebut_shared.bus.server import local_server
from rebut_shared.errors import RebutError
from rebut_shared.settings import Settings, operator_file, read_operator_file
from rebut_specialist.engines.base import Engine
from rebut_specialist.engines.choice import check_models

Checkup = Callable[[], Awaitable[str]]

OLDEST_GIT = (2, 38)
OLDEST_NATS = (2, 9)
OLDEST_CLUSTERED_NATS = (2, 11)


def checkups(flags: Flags, server: str | None, repo: str | None) -> list[tuple[str, Checkup]]:
    found: list[tuple[str, Checkup]] = [("settings", partial(_settings, flags))]
    try:
        cli, cluster = CliSettings.load(server=server), ClusterSettings.load()
    except RebutError as error:
        return found if not server else [("server", partial(_raise, error))]
    if cli.server:
        return [*found, ("server", partial(_server, cli, cli.server))]
    return [
        *found,
        ("git", _git),
        ("bus", partial(_cluster_bus, cluster) if cluster.nats.url else partial(_local_bus, cli.home)),
        *([("store", partial(_cluster_store, cluster))] if cluster.mongodb.url else []),
        ("sandbox", partial(_sandbox, flags)),
        *_models(flags),
        ("forges", partial(_forges, repo)),
    ]


async def _raise(error: RebutError) -> str:
    raise error


async def _settings(flags: Flags) -> str:
    classes: list[type[Settings]] = [
        CliSettings,
        ClusterSettings,
        StateSettings,
        *map(wiring.settings_class, wiring.SERVICES),
    ]
    # Each service ignores the keys of the others, so only here can a misspelt one be told from those.
    known = sorted({name for kind in classes for name in kind.model_fields})
    faults = [_unknown(key, known, f"{key} in {operator_file()}") for key in read_operator_file() if key not in known]
    variables = [f"REBUT_{name.upper()}" for name in [*known, "config"]]
    for name in os.environ:
        stem = name.upper().partition("__")[0]
        if stem.startswith("REBUT_") and stem not in variables and difflib.get_close_matches(stem, variables, 1, 0.88):
            faults.append(_unknown(stem, variables, f"The variable {name}"))
    for kind in classes:
        try:
            kind.load(**flags)
        except RebutError as error:
            faults.append(error.cause)
    if faults:
        raise RebutError(" ".join(dict.fromkeys(faults)), "docs/configuration.md lists the settings.")
    return f"{operator_file()} {'is valid' if operator_file().exists() else 'does not exist, and need not'}"


def _unknown(name: str, known: list[str], what: str) -> str:
    near = difflib.get_close_matches(name, known, 1)
    return f"{what} is not a setting." + (f" Did you mean {near[0]}?" if near else "")


async def _git() -> str:
    version = await git_text(Path("/"), "version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise RebutError(f"{version} is too old.", "Install git {}.{} or later.".format(*OLDEST_GIT))
    return version


async def _local_bus(path: Path) -> str:
    async with AsyncExitStack() as stack:
        home = Home(path, stack)
        await stack.enter_async_context(Bus(await stack.enter_async_context(local_server()), home.bucket))
    return f"{find_program('nats-server')} starts; runs are kept in {home.path}"


async def _cluster_bus(cluster: ClusterSettings) -> str:
    async def note(error: Exception) -> None:
        faults.append(str(error) or type(error).__name__)

    faults: list[str] = []
    users = {str(service): password.get_secret_value() for service, password in cluster.nats.passwords.items()}
    for user, password in users.items() or [("", "")]:
        client = Client()
        try:
            await client.connect(
                cluster.url("nats").split(","),
                user=user or None,
                password=password or None,
                error_cb=note,
                verbose=True,  # else a PING can cross the refusal of a password, which then reads as a reset
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
            )
        except (nats.errors.Error, OSError, ValueError) as error:
            cause = f"Cannot connect to NATS{user and f' as {user}'}: {faults[-1] if faults else error}."
            raise RebutError(cause, "Check REBUT_NATS__URL and REBUT_NATS__PASSWORDS__*.") from None
        info, version = client._server_info, client.connected_server_version
        await client.close()
        if not info.get("jetstream"):
            raise RebutError("NATS answers, but lacks JetStream.", "Run it with --jetstream.")
        oldest, what = (OLDEST_CLUSTERED_NATS, "several nodes") if info.get("cluster") else (OLDEST_NATS, "Rebut")
        if (version.major, version.minor) < oldest:
            raise RebutError(f"NATS {info['version']} is too old for {what}.", "Run {}.{} or later.".format(*oldest))
    return f"NATS {info['version']} answers, with JetStream{', for ' if users else ''}{', '.join(users)}"


async def _cluster_store(cluster: ClusterSettings) -> str:
    from rebut_shared.store.mongo import MongoStore

    await (await MongoStore.open(cluster.url("mongodb"), "runs")).close()
    return "MongoDB answers, and can be written"


async def _sandbox(flags: Flags) -> str:
    sandbox = Sandbox(SandboxSettings.load(**flags))
    await sandbox.check()
    return "bubblewrap works" if sandbox.name != "none" else "none, as you chose: code runs with all your rights"


def _models(flags: Flags) -> list[tuple[str, Checkup]]:
    async def probe(spec: str, engine: Engine) -> str:
        return f"{spec} is ready\n{await engine.probe()}".strip()

    try:
        engines = check_models(single_process.specialist_settings(flags))
    except RebutError as error:
        return [("model", partial(_raise, error))]
    return [("model", partial(probe, spec, engine)) for spec, engine in engines.items()]


async def _forges(repo: str | None) -> str:
    return "\n".join(await check_rights(DeliverySettings.load(), repo)) or "no token is set, and a folder needs none"


async def _server(settings: CliSettings, url: str) -> str:
    async with AsyncExitStack() as stack:
        await RemoteClient(url, settings.token, stack).page(ListRuns(limit=1))
    return f"{url} takes the token, and its orchestrator answers"
