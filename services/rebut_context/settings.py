"""The sites that references may be read from. There are none unless the operator names them."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, HttpUrl, SecretStr, field_validator, model_validator

from rebut_shared.settings import Section, Settings


def _bare(text: str) -> str:
    url = HttpUrl(text)
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("give only a scheme, a host and a path; a credential goes in `token`")
    return str(url).rstrip("/")


Address = Annotated[str, AfterValidator(_bare)]


class Site(Section):
    url: Address
    """Everything at or below this address may be read, and gets the token."""
    token: SecretStr | None = None
    """The site's credential, if it needs one."""
    email: str | None = None
    """With it, the token is this user's password, and Confluence is Cloud; without, it is a bearer token."""

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        text = token.get_secret_value().strip() if token else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("a token is one line of ASCII")
        return SecretStr(text) if text else None

    @property
    def root(self) -> str:
        """Where requests go."""
        return self.url


class Atlassian(Site):
    api_url: Address | None = None
    """Where the API is, if not under `url`. A scoped Cloud token needs `https://api.atlassian.com/ex/PRODUCT/ID`."""

    @property
    def root(self) -> str:
        return self.api_url or self.url

    @property
    def cloud(self) -> bool:
        return bool(self.email) or urlsplit(self.url).netloc.endswith(".atlassian.net")


class Jira(Atlassian):
    pass


class Confluence(Atlassian):
    @model_validator(mode="after")
    def _under_wiki(self) -> Self:
        if self.cloud:
            self.url = self.url.removesuffix("/wiki") + "/wiki"
            self.api_url = self.api_url and self.api_url.removesuffix("/wiki") + "/wiki"
        return self


class Context(Section):
    jira: Jira | None = None
    confluence: Confluence | None = None
    documents: dict[str, Site] = {}
    """Sites that serve Markdown, text or HTML, under names of the operator's choosing."""
    timeout: float = Field(20, gt=0, le=300)
    """Seconds for one reference, with all its requests."""

    @property
    def sites(self) -> list[Site]:
        return [site for site in (self.jira, self.confluence, *self.documents.values()) if site]


class ContextSettings(Settings):
    context: Context = Context()
