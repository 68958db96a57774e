"""Databases and other programs that run beside a command, in its network, and start afresh with it."""

import hashlib
import os
import secrets
import shlex
import shutil
import socket
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rebut_repo.folders import prune, remove
from rebut_repo.project.config import Config, Service
from rebut_repo.sandbox import Execution, Mount, Sandbox, ServiceFailed
from rebut_repo.sandbox.base import SHELL
from rebut_repo.sandbox.launch import Daemon
from rebut_repo.sandbox.toolchains import PROGRAMS, installation, version
from rebut_repo.workspaces import Checkout
from rebut_shared.files import locked

PORTS = {"postgres": 5432, "redis": 6379}
POSTGRES_FOLDERS = ("lib/postgresql/*/bin", "pgsql-*/bin")
"""Under /usr. Distributions keep the server off the PATH."""
POSTGRES_OPTIONS = (
    *("listen_addresses=localhost", "unix_socket_directories=", "fsync=off", "synchronous_commit=off"),
    *("full_page_writes=off", "shared_buffers=32MB", "dynamic_shared_memory_type=mmap"),
)
# PostgreSQL refuses root. In the sandbox a service never is root, so this is for `--sandbox none`.
GIVE_UP_ROOT = (
    'if [ "$(id -u)" = 0 ]; then chown -R 65534 .; as="setpriv --reuid=65534 --regid=65534 --clear-groups"; fi'
)
# On the machine's own network other users can connect, and a superuser can run programs.
ASK_FOR_PASSWORD = """
    echo 'host all all all scram-sha-256' > pg_hba.conf
    echo "ALTER ROLE \\"$PGUSER\\" PASSWORD \\$text\\$$PGPASSWORD\\$text\\$" |
        $as "$server" --single -F -c exit_on_error=on -c password_encryption=scram-sha-256 -D . postgres
"""
INITIALISE_SECONDS = 300


@dataclass
class Recipe:
    """How one service starts, and what a command needs beside it."""

    command: str
    ready: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    mounts: list[Mount] = field(default_factory=list)
    programs: list[Path] = field(default_factory=list)


@dataclass
class Services:
    sandbox: Sandbox
    config: Config

    def names(self) -> list[str]:
        """As the evidence lists them."""
        services = self.config.services.items()
        return [f"{name} ({service.command})" if service.command else name for name, service in services]

    async def run(
        self,
        command: str | Sequence[str],
        checkout: Checkout,
        *,
        env: Mapping[str, str],
        mounts: Sequence[Mount],
        programs: Sequence[Path],
        **options: Any,
    ) -> Execution:
        """Runs a command in the sandbox, with every service. Raises ServiceFailed."""
        is_shared = self.sandbox.shares_network(options.get("network"))
        directory = str(self.sandbox.inside(checkout, checkout.path / self.config.directory))
        daemons, variables, fixed = [], dict[str, str](), set[int]()
        for name, service in self.config.services.items():
            port = service.port or (free_port() if is_shared else PORTS[name])
            fixed |= {port} if is_shared and service.port else set()
            recipe = await self._recipe(name, service, port, checkout, is_shared)
            daemons.append(Daemon(name, recipe.command, recipe.ready, port, service.timeout, directory, SHELL))
            variables |= recipe.variables | service.variables
            mounts, programs = [*mounts, *recipe.mounts], [*programs, *recipe.programs]
        async with AsyncExitStack() as stack:
            for port in sorted(fixed):  # on the machine's own network, commands take turns at a port
                await stack.enter_async_context(locked(self.sandbox.cache / "services" / str(port)))
            return await self.sandbox.run(
                command,
                checkout,
                env={**variables, **env},
                mounts=mounts,
                programs=programs,
                daemons=daemons,
                **options,
            )

    async def _recipe(self, name: str, service: Service, port: int, checkout: Checkout, is_shared: bool) -> Recipe:
        if service.command:
            return Recipe(service.command)
        return await self._postgres(service, port, checkout, is_shared) if name == "postgres" else self._redis(port)

    def _redis(self, port: int) -> Recipe:
        server = shutil.which("redis-server") or shutil.which("valkey-server")
        if not server:
            raise not_installed("redis", "redis-server")
        # Debian's is a link to a program that goes by the name under which it is called.
        program = Path(server).parent.resolve() / Path(server).name
        return Recipe(
            f"exec {shlex.quote(str(program))} --port {port} --bind 127.0.0.1 --save '' --dir {{data}}",
            variables={"REDIS_URL": f"redis://127.0.0.1:{port}/0"},
            mounts=self._showing(program),
            programs=self._path_to(program),
        )

    async def _postgres(self, service: Service, port: int, checkout: Checkout, is_shared: bool) -> Recipe:
        program, user, database = find_postgres(), service.user, service.database
        template = Mount(await self._template(program, service, checkout), Path("/run/postgres"))
        source = shlex.quote(str(self.sandbox.inside(checkout, template.source, [template])))
        options = " ".join(f"-c {option}" for option in POSTGRES_OPTIONS)
        password = service.variables.get("PGPASSWORD") or (secrets.token_hex(16) if is_shared else user)
        return Recipe(
            f"set -e; server={shlex.quote(str(program))}; cd {{data}}; cp -R {source}/. .; chmod 700 .; {GIVE_UP_ROOT}"
            f'{ASK_FOR_PASSWORD if is_shared else ""}\nexec $as "$server" -D . -p {port} {options}',
            ready="grep -q ^ready {data}/postmaster.pid",
            variables={
                "DATABASE_URL": f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{port}/{database}",
                "PGHOST": "127.0.0.1",
                "PGPORT": str(port),
                "PGDATABASE": database,
                "PGUSER": user,
                "PGPASSWORD": password,
            },
            mounts=[template, *self._showing(program)],
            programs=self._path_to(program),
        )

    async def _template(self, program: Path, service: Service, checkout: Checkout) -> Path:
        """A new cluster, made once: copying it is several times faster than making it."""
        made_from = (program, program.stat().st_mtime, service.user, service.database)
        store = (
            self.sandbox.cache / "services" / f"postgres-{hashlib.sha256(repr(made_from).encode()).hexdigest()[:32]}"
        )
        if not store.exists():
            async with locked(store):
                if not store.exists():
                    prune(store.parent)
                    await self._initialise(program, service, checkout, store)
        store.touch()
        return store

    async def _initialise(self, program: Path, service: Service, checkout: Checkout, store: Path) -> None:
        draft = Mount(store.with_suffix(".draft"), Path("/run/postgres"), writable=True)
        remove(draft.source)
        draft.source.mkdir()
        folder, target = program.parent, self.sandbox.inside(checkout, draft.source, [draft])
        create = "" if service.database == "postgres" else f'CREATE DATABASE "{service.database}"'
        script = f"""
            set -e; data=$(mktemp -d /tmp/postgres.XXXXXX); trap 'rm -rf "$data"' EXIT; cd "$data"; {GIVE_UP_ROOT}
            $as "$1/initdb" -D . --username="$3" --auth=trust --encoding=UTF8 --no-sync --wal-segsize=1
            echo "$4" | $as "$1/postgres" --single -F -c exit_on_error=on -D . postgres
            cp -R . "$2"
        """
        done = await self.sandbox.run(
            [SHELL, "-c", script, "initialise", str(folder), str(target), service.user, create],
            checkout,
            timeout=INITIALISE_SECONDS,
            mounts=[draft, *self._showing(program)],
            unprivileged=True,
        )
        if not done.ok:
            raise ServiceFailed("postgres", f"could not be initialised:\n{done.tail()}\n", f"Check {folder}/initdb.")
        draft.source.rename(store)

    def _showing(self, program: Path) -> list[Mount]:
        folders = dict.fromkeys([installation(program, Path.home()), program.parent])
        hidden = (folder for folder in folders if not self.sandbox.toolchains.shows(folder))
        return [Mount(folder) for folder in hidden if not Path.home().is_relative_to(folder)]

    def _path_to(self, program: Path) -> list[Path]:
        """The folder of a server's clients, such as psql, unless it would hide the project's own toolchain."""
        has_toolchain = any((program.parent / name).exists() for name in PROGRAMS)
        return [] if has_toolchain else [program.parent]


def find_postgres() -> Path:
    """The server on the PATH, or else the newest that the distribution installed."""
    folders = sorted((found for glob in POSTGRES_FOLDERS for found in Path("/usr").glob(glob)), key=version)
    found = shutil.which("postgres", path=os.pathsep.join(map(str, [*os.get_exec_path(), *reversed(folders)])))
    if not found:
        raise not_installed("postgres", "postgresql")
    return Path(found).resolve()


def not_installed(name: str, package: str) -> ServiceFailed:
    remedy = f"Install it where Rebut runs, as with `apt install {package}`, or put its server on the PATH."
    return ServiceFailed(name, "is not installed.", remedy)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
