"""A server of models as the operator named it: where it is, which key it takes, and which API it speaks."""

import os
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from rebut_shared.errors import Outage, RebutError
from rebut_specialist.models import APIS
from rebut_specialist.models.base import ModelApi
from rebut_specialist.models.errors import Rejection, explain
from rebut_specialist.models.platforms import PLATFORMS, Platform
from rebut_specialist.settings import Endpoint

OPENAI_HOSTS = re.compile(r"(.+\.)?(api\.openai\.com|(openai|cognitiveservices|services\.ai)\.azure\.com)")
ANTHROPIC_LOGINS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")
"""With one of these and no key, Anthropic's SDK finds its own credentials."""
NO_KEY = "no-key"
"""The SDKs insist on a key, and would otherwise look for one."""


@dataclass(frozen=True)
class Provider:
    spec: str
    name: str
    """The endpoint's."""
    engine: str
    endpoint: Endpoint
    base_url: str | None
    """None for the platform's own address."""
    key_variable: str
    key: str = field(repr=False)
    """Empty where the SDK finds the credentials."""

    @classmethod
    def find(cls, spec: str, name: str, endpoint: Endpoint) -> Self:
        """Raises RebutError for what is missing. It imports no SDK."""
        engine = endpoint.engine or name
        platform = PLATFORMS[engine]
        # A provider's own variables are for that provider: its key must not reach an endpoint of another name.
        own = name == engine
        base_url = endpoint.base_url or (own and os.environ.get(platform.url_variable, "").strip()) or None
        if not base_url and (engine == "azure" or (platform.url and not own)):
            variable = f"{platform.url_variable}, or " if own else ""
            raise RebutError(
                f"The endpoint {name} has no address.", f"Set {variable}`base_url` under [endpoints.{name}]."
            )
        if base_url and not re.match(r"https?://[^\s/]", base_url):
            raise RebutError(f"The base URL of {name} is not a web address.", "Start it with http:// or https://.")
        if endpoint.api and (endpoint.api not in APIS or APIS[endpoint.api].sdk not in platform.clients):
            choices = " or ".join(choice for choice, api in APIS.items() if api.sdk in platform.clients)
            raise RebutError(f"{engine} has no API named {endpoint.api}.", f"Set `api` of {name} to {choices}.")
        if base_url and base_url.rstrip("/") == platform.url:
            base_url = None
        variable = endpoint.key_variable or (platform.key_variable if own else "")
        key = os.environ.get(variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise RebutError(f"{variable} holds a character that no key has.", "Copy the key again.")
        logged_in = name == "anthropic" and any(map(os.environ.get, ANTHROPIC_LOGINS))
        if not key and (endpoint.key_variable or (platform.url and not base_url and not logged_in)):
            raise RebutError(f"{spec} needs a key, and {variable} is not set.", "Set that variable.")
        if not key and platform.identity_package:
            _require(spec, platform)
        elif not key and not logged_in:
            key = NO_KEY
        return cls(spec, name, engine, endpoint, base_url, variable, key)

    @property
    def platform(self) -> Platform:
        return PLATFORMS[self.engine]

    @property
    def first_party(self) -> bool:
        """Whether the API's maker or a cloud serves it, as opposed to a compatible server."""
        if not (self.base_url and self.platform.url):
            return True
        return bool(OPENAI_HOSTS.fullmatch(urlsplit(self.base_url).hostname or ""))

    def api(self, model: str) -> ModelApi:
        """The API to begin with."""
        clients = self.platform.clients
        if self.endpoint.api:
            return APIS[self.endpoint.api]
        if "openai" not in clients or ("anthropic" in clients and ("claude" in model.lower() or not model)):
            return APIS["messages"]
        # Azure's older addresses, one for each deployment, have no Responses.
        return APIS["responses" if self.first_party and "/deployments/" not in (self.base_url or "") else "chat"]

    def explain(self, rejection: Rejection) -> RebutError:
        if self.key == NO_KEY and rejection.status == 401:
            variable = self.key_variable or f"`key_variable` under [endpoints.{self.name}]"
            return Outage(f"{self.spec} wants a key, and has none (HTTP 401).", f"Set {variable}.")
        credential = self.key_variable if self.key not in ("", NO_KEY) else f"the identity that {self.name} is given"
        return explain(rejection, self.spec, self.key, credential)


def _require(spec: str, platform: Platform) -> None:
    from importlib.metadata import PackageNotFoundError, version

    try:
        version(platform.identity_package)
    except PackageNotFoundError:
        instead = f", or set {platform.key_variable}" if platform.key_variable else ""
        raise RebutError(
            f"{spec} needs {platform.identity_package} to find its credentials.",
            f"Run `pip install '.[{platform.extra}]'` in Rebut's folder{instead}.",
        ) from None
