"""What `rebut doctor` examines. A checkup tells what it found, or raises RebutError with the way to mend it."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import starmap
from pathlib import Path

import nats.errors
from nats.js.errors import NotFoundError, ServiceUnavailableError

from rebut_cli.client.connect import connect
from rebut_cli.hosting.cluster.settings import USERS, ClusterSettings, what_to_check
from rebut_cli.hosting.home import Home
from rebut_cli.hosting.operator_file import settings_classes
from rebut_cli.hosting.single_process import specialist_settings
from rebut_cli.onboarding.local_project import LocalProject
from rebut_cli.settings import CliSettings, Flags
from rebut_delivery.intake import check_rights
from rebut_delivery.settings import DeliverySettings
from rebut_notifier.settings import Notifications, NotifierSettings
from rebut_repo.git import git_text
from rebut_repo.sandbox import SandboxSettings
from rebut_schemas.base import Model
from rebut_schemas.queries import ListRuns
from rebut_shared.binaries import find_program
from rebut_shared.bus import Bus
from rebut_shared.bus.access import Access
from rebut_shared.bus.cluster import reply_prefix
from rebut_shared.bus.server import local_server
from rebut_shared.bus.topology import LEASES
from rebut_shared.errors import RebutError
from rebut_shared.keys import SLIP, closest, stray_keys
from rebut_shared.settings import operator_file, read_operator_file
from rebut_specialist.engines.choice import check_models
from rebut_verifier.settings import VerifierSettings

Checkup = Callable[[], Awaitable[str]]

PATIENCE_SECONDS = 120
OLDEST_GIT = (2, 38)
OLDEST_NATS = (2, 9)
OLDEST_CLUSTERED_NATS = (2, 11)


class Diagnosis(Model):
    name: str
    ok: bool
    detail: str
    next_step: str = ""


async def examine(flags: Flags, server: str | None, repo: str | None) -> list[Diagnosis]:
    async def diagnose(name: str, checkup: Checkup) -> Diagnosis:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return Diagnosis(name=name, ok=True, detail=await checkup())
        except RebutError as error:
            return Diagnosis(name=name, ok=False, detail=error.cause, next_step=error.next_step)
        except TimeoutError:
            detail = f"No answer in {PATIENCE_SECONDS} s."
            return Diagnosis(name=name, ok=False, detail=detail, next_step="Check its address.")

    return await asyncio.gather(*starmap(diagnose, checkups(flags, server, repo)))


def checkups(flags: Flags, server: str | None, repo: str | None) -> list[tuple[str, Checkup]]:
    found: list[tuple[str, Checkup]] = [("settings", partial(_settings, flags | {"server": server}))]
    try:
        cli, cluster = CliSettings.load(server=server), ClusterSettings.load()
        notifier = NotifierSettings.load().notifier
    except RebutError:
        return found
    if cli.server:
        return [*found, ("server", partial(_server, cli.server))]
    url = repo if repo and "://" in repo else None
    here = next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()), None)
    folder = None if url else Path(repo).expanduser() if repo else here
    return [
        *found,
        ("git", _git),
        ("bus", partial(_cluster_bus, cluster) if cluster.nats.url else _local_bus),
        *([("store", partial(_cluster_store, cluster))] if cluster.mongodb.url else []),
        ("sandbox", partial(_sandbox, flags)),
        *([("project", partial(_project, flags, folder))] if folder else []),
        *_models(flags),
        ("forges", partial(_forges, url)),
        *([("notifier", partial(_addresses, notifier))] if notifier.addresses else []),
    ]


async def _settings(flags: Flags) -> str:
    classes = settings_classes()
    known = sorted({name for kind in classes for name in kind.model_fields})
    faults = [f"In {operator_file()}, {fault}" for fault in stray_keys(read_operator_file(), *classes)]
    variables = [f"REBUT_{name.upper()}" for name in [*known, "config"]]
    for name in os.environ:
        stem = name.upper().partition("__")[0]
        if stem.startswith("REBUT_") and stem not in variables and (meant := closest(stem, variables, SLIP)):
            faults.append(f"The variable {name} is not a setting. Did you mean {meant}?")
    for kind in classes:
        try:
            kind.load(**flags)
        except RebutError as error:
            faults.append(error.cause)
    if faults:
        raise RebutError(" ".join(dict.fromkeys(faults)), "docs/settings.md lists the settings.")
    return f"{operator_file()} {'is valid' if operator_file().exists() else 'does not exist, and need not'}"


async def _git() -> str:
    version = await git_text(Path("/"), "version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise RebutError(f"{version} is too old.", "Install git {}.{} or later.".format(*OLDEST_GIT))
    return version


async def _local_bus() -> str:
    async with Home() as home, local_server() as url, Bus(url, home.bucket):
        return f"{find_program('nats-server')} starts; runs are kept in {home.path}"


async def _cluster_bus(cluster: ClusterSettings) -> str:
    url, settings = cluster.url("nats"), cluster.nats
    users = [user for user in USERS if user in settings.passwords or user in settings.credentials]
    for user in users or [next((user for user in USERS if f"//{user}:" in url), "orchestrator")]:
        version = await _try_nats(settings.access(url, user))
    for access in settings.relays():
        await _try_nats(access)
    return f"NATS {version} answers, with JetStream{', for ' if users else ''}{', '.join(users)}"


async def _try_nats(access: Access) -> str:
    """Signs in as one service or role, and gives the server's version."""

    async def note(error: Exception) -> None:
        faults.append(str(error) or type(error).__name__)

    faults: list[str] = []
    try:
        async with await nats.connect(
            **access.options(),
            inbox_prefix=reply_prefix(access.user),
            error_cb=note,
            verbose=True,  # else a PING can cross the refusal of a password, which then reads as a reset
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
        ) as client:
            found, nodes = client.connected_server_version, len(client.servers)
            with suppress(NotFoundError, TimeoutError):  # new nodes are silent until they have elected a leader
                await client.jetstream().stream_info(f"KV_{LEASES}")  # which every service may ask for
    except ServiceUnavailableError:
        raise RebutError("NATS answers, but its JetStream does not.", "Run it with --jetstream.") from None
    except (nats.errors.Error, OSError, ValueError) as error:
        who = f" as {access.user}" if access.password or access.credentials else ""
        cause = f"Cannot connect to NATS{who}: {faults[-1] if faults else error}."
        raise RebutError(cause, what_to_check(access)) from None
    version = f"{found.major}.{found.minor}.{found.patch}"
    oldest, what = (OLDEST_CLUSTERED_NATS, "several nodes") if nodes > 1 else (OLDEST_NATS, "Rebut")
    if (found.major, found.minor) < oldest:
        raise RebutError(f"NATS {version} is too old for {what}.", "Run {}.{} or later.".format(*oldest))
    return version


async def _cluster_store(cluster: ClusterSettings) -> str:
    from rebut_shared.store.mongo import MongoStore

    await (await MongoStore.open(cluster.url("mongodb"), "runs")).close()
    return "MongoDB answers, and can be written"


async def _sandbox(flags: Flags) -> str:
    sandbox = SandboxSettings.load(**flags).make_sandbox()
    await sandbox.check()
    return f"{sandbox.name} works" if sandbox.isolates else "none, as you chose: code runs with all your rights"


async def _project(flags: Flags, folder: Path) -> str:
    return await (await LocalProject.open(folder, VerifierSettings.load(**flags))).check()


def _models(flags: Flags) -> list[tuple[str, Checkup]]:
    async def probe(spec: str) -> str:
        return f"{spec} is ready\n{await check_models(specialist_settings(flags))[spec].probe()}".strip()

    try:
        specs = list(check_models(specialist_settings(flags)))
    except RebutError:
        specs = [""]  # whose probe meets the same error
    return [("model", partial(probe, spec)) for spec in specs]


async def _forges(repo: str | None) -> str:
    return "\n".join(await check_rights(DeliverySettings.load(), repo)) or "no token is set, and a folder needs none"


async def _addresses(settings: Notifications) -> str:
    from rebut_notifier.receivers import Receiver

    names = [Receiver(name, address).name for name, address in settings.addresses.items()]
    return f"Apprise can use {', '.join(names)}; `rebut demo` sends a notice to each"


async def _server(url: str) -> str:
    async with connect(url) as client:
        await client.page(ListRuns(limit=1))
    return f"{url} takes the token, and its orchestrator answers"
