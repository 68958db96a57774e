"""The sites that references may be read from. There are none unless the operator names them."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, HttpUrl, SecretStr, field_validator

from rebut_shared.settings import Section, Settings

CLOUD_HOSTS = (".atlassian.net", ".atlassian.com", ".jira.com")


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
    """The user's address or name. With it, the token is that user's password; without, it is a bearer token."""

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
    read_restricted: bool = False
    """Also reads issues with a security level, or pages with a view restriction. A pull request may quote them."""

    @property
    def root(self) -> str:
        return self.api_url or self.url


class Jira(Atlassian):
    pass


class Confluence(Atlassian):
    cloud: bool | None = None
    """Whether it is Cloud and not Data Center. By default its address, its user and each link tell."""

    def editions(self) -> list["Confluence"]:
        """The site as each edition that it may be. Cloud serves all under /wiki, so a link decides between two."""
        as_cloud = self.model_copy(
            update={"cloud": True, "url": _wiki(self.url), "api_url": self.api_url and _wiki(self.api_url)}
        )
        as_data_center = self.model_copy(update={"cloud": False})
        if self.cloud is not None:
            return [as_cloud if self.cloud else as_data_center]
        if any(urlsplit(address).netloc.endswith(CLOUD_HOSTS) for address in (self.url, self.root)):
            return [as_cloud]
        # Cloud may have a company's own domain, but it has no other path, and knows users only by their address.
        if "@" in (self.email or "") and urlsplit(self.url).path in ("", "/wiki"):
            return [as_cloud, as_data_center]
        return [as_data_center]


def _wiki(url: str) -> str:
    return url.removesuffix("/wiki") + "/wiki"


class Context(Section):
    jira: Jira | None = None
    confluence: Confluence | None = None
    documents: dict[str, Site] = {}
    """Sites that serve Markdown, text or HTML, under names of the operator's choosing."""
    timeout: float = Field(20, gt=0, le=300)
    """Seconds for one reference, with all its requests."""

    @property
    def sites(self) -> list[Site]:
        wikis = self.confluence.editions() if self.confluence else []
        return [site for site in (self.jira, *wikis, *self.documents.values()) if site]


class ContextSettings(Settings):
    context: Context = Context()
