"""Runs a set-up behind the proxy, and asks the package managers where their indexes are."""

import hashlib
import json
import re
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from rebut_repo.languages.base import globs
from rebut_repo.languages.registry import LANGUAGES
from rebut_repo.sandbox import Execution, Sandbox
from rebut_repo.sandbox.addresses import Address
from rebut_repo.sandbox.base import LOWEST_PORT
from rebut_repo.sandbox.hosts import HostRules, Traffic
from rebut_repo.sandbox.indexes import PROXY, index_addresses, index_variables, proxy_variables
from rebut_repo.sandbox.launch import Forward
from rebut_repo.sandbox.proxy import Proxy
from rebut_repo.workspaces import Checkout, Workspaces
from rebut_schemas.workspace import Workspace
from rebut_shared.files import locked, write_atomically

PROBE_SECONDS = 120
PROBE_KEPT_SECONDS = 24 * 3600
NO_ROUTE = re.compile(rb"EAI_AGAIN|ENETUNREACH|Temporary failure in name resolution|[Nn]etwork is unreachable")


@dataclass
class SetupNetwork:
    workspaces: Workspaces
    sandbox: Sandbox
    workspace: Workspace

    async def run(
        self, command: str, checkout: Checkout, of_base: set[str] | None, **options: Any
    ) -> tuple[Execution, Traffic]:
        """A change's set-up is held to the hosts `of_base`. The options are the sandbox's."""
        if self.sandbox.shares_network():
            return await self.sandbox.run(command, checkout, installing=True, **options), Traffic()
        probes = probes_for(command, await self.workspaces.files(self.workspace))
        rules = HostRules(self._configured(), self.sandbox.grants.hosts, of_base)
        proxy = Proxy(rules, [partial(self._ask, probe) for probe in probes], Traffic(of_base=of_base))
        done = await self._behind(proxy, command, checkout, **options)
        proxy.traffic.went_directly = bool(NO_ROUTE.search(done.output))
        return done, proxy.traffic

    def _settings(self) -> dict[str, str]:
        return index_variables(self.sandbox.grants.private_index)

    def _configured(self) -> set[Address]:
        return index_addresses(self._settings())

    async def _behind(self, proxy: Proxy, command: str, checkout: Checkout, **options: Any) -> Execution:
        # Go and Java take no proxy to localhost.
        local = {each.port: each for each in self._configured() if each.is_loopback and each.port >= LOWEST_PORT}
        forwards = [Forward(PROXY, proxy.serve), *map(Forward.to, local.values())]
        options["env"] = {**options.get("env", {}), **proxy_variables(self._settings())}
        return await self.sandbox.run(command, checkout, installing=True, forwards=forwards, **options)

    async def _ask(self, probe: str) -> Collection[Address]:
        """The hosts that a package manager uses with the operator's settings, and with nothing of the repository's."""
        asked = json.dumps([probe, sorted(self._settings().items()), self.sandbox.search_path()], default=str)
        file = self.sandbox.cache / "indexes" / hashlib.sha256(asked.encode()).hexdigest()[:32]
        async with locked(file):
            if file.exists() and time.time() - file.stat().st_mtime < PROBE_KEPT_SECONDS:
                return [Address(*each) for each in json.loads(file.read_bytes())]
            proxy = Proxy(HostRules(self._configured(), trusted=True))
            async with self.workspaces.checkout(await self.workspaces.at(self.workspace, self.workspace.base)) as new:
                done = await self._behind(proxy, f'cd "$(mktemp -d)" && {{ {probe}\n}}', new, timeout=PROBE_SECONDS)
            if done.ok:
                write_atomically(file, json.dumps(list(proxy.reached)).encode())
            return proxy.reached


def probes_for(command: str, paths: Collection[str]) -> list[str]:
    """Of the languages that the set-up calls, then of those whose manifests the project has."""
    names, words = {PurePosixPath(path).name for path in paths}, {PurePosixPath(word).name for word in command.split()}
    called = [language for language in LANGUAGES if words & set(language.programs.split())]
    present = [language for language in LANGUAGES if any(map(globs(language.manifests.split()).match, names))]
    return list(dict.fromkeys(probe for language in called + present for probe in language.index_probes))
