"""What Rebut needs from a repository on a forge. tests/forge/test_contract.py holds every forge to it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal

import httpx

from rebut_delivery.forges.api import Api
from rebut_delivery.settings import Account
from rebut_shared.errors import RebutError

STATUS_CONTEXT = "rebut/evidence"


@dataclass(frozen=True)
class User:
    id: int
    login: str


@dataclass(frozen=True)
class Thread:
    """An issue or a pull request."""

    number: int
    is_pull: bool = False


@dataclass(frozen=True)
class Post:
    """An issue's opening text, a comment, or a review with its line comments."""

    id: int
    author: User
    text: str
    edited: datetime | None = None
    title: str = ""


@dataclass(frozen=True)
class Pull:
    number: int
    opening: Post
    branch: str
    base: str
    commit: str
    is_open: bool


@dataclass(frozen=True)
class RepositoryInfo:
    path: str
    """As the forge spells it."""
    default_branch: str
    can_push: bool


@dataclass(frozen=True)
class Labelled:
    sender: User
    at: datetime
    thread: Thread
    opening: Post
    labels: list[str]


@dataclass(frozen=True)
class Commented:
    sender: User
    at: datetime
    thread: Thread
    opening: Post
    comment: Post


@dataclass(frozen=True)
class Reviewed:
    sender: User
    thread: Thread


@dataclass(frozen=True)
class ChecksFailed:
    commit: str
    pull: int | None = None
    """The pull request that CI ran for, where the commit may be a trial merge of it."""


Event = Labelled | Commented | Reviewed | ChecksFailed


class Repository(ABC):
    pull_ref: ClassVar[str] = "refs/pull/{}/head"
    git_user: ClassVar[str] = "x-access-token"
    template_paths: ClassVar[tuple[str, ...]]
    """Where the forge looks for a pull request template, in lower case."""
    routes: ClassVar[dict[Literal["issue", "pull"], str]]
    page_size: ClassVar[dict[str, Any]] = {"per_page": 100}

    def __init__(self, client: httpx.AsyncClient, account: Account, path: str) -> None:
        self.client, self.account, self.path = client, account, path
        self.api = Api(client, self.api_url(), self.token)

    @property
    def url(self) -> str:
        return f"{self.account.url}/{self.path}"

    @property
    def root(self) -> str:
        """The repository's path in the API."""
        return f"/repos/{self.path}"

    async def listed(self, path: str, field: str | None = None, **query: str) -> list[Any]:
        return await self.api.pages(self.root + path, field, **query, **self.page_size)

    def address(self, thread: Thread) -> str:
        return f"{self.url}/{self.routes['pull' if thread.is_pull else 'issue']}/{thread.number}"

    def require_credential(self) -> None:
        if not self.account.has_credential:
            forge = type(self).__name__.upper()
            raise RebutError(
                f"Rebut has no token for {self.account.url}, so it could not open a pull request.",
                f"Set REBUT_{forge}__TOKEN.",
            )

    async def token(self, refused: bool = False) -> str | None:
        return self.account.token.get_secret_value() if self.account.token else None

    def upload_url(self, address: str) -> str | None:
        """Where to ask for the file, if an address in an issue is that of an upload to this forge."""
        return None

    def is_storage(self, host: str) -> bool:
        """Whether the forge keeps uploads on that other host."""
        return False

    async def labelling(self, event: Labelled, label: str) -> datetime | None:
        """When the event's sender put the label on, or None if they did not."""
        return event.at

    async def pulls_tested(self, event: ChecksFailed) -> list[Pull]:
        """The open pull requests whose tip the failed checks ran on."""
        return await self.pulls_at(event.commit)

    @classmethod
    @abstractmethod
    def read_event(cls, name: str, payload: Any) -> tuple[str, Event] | None:
        """The repository's address and what happened there, or None if it is nothing that Rebut acts on."""

    @abstractmethod
    def api_url(self) -> str: ...

    @abstractmethod
    async def me(self) -> str:
        """The login under which our comments appear."""

    @abstractmethod
    async def project(self) -> RepositoryInfo: ...

    @abstractmethod
    async def can_write(self, user: User) -> bool: ...

    @abstractmethod
    async def issue(self, number: int) -> Post: ...

    @abstractmethod
    async def comments(self, thread: Thread) -> list[Post]:
        """A thread's comments, oldest first."""

    @abstractmethod
    async def add_comment(self, thread: Thread, text: str) -> None: ...

    @abstractmethod
    async def edit_comment(self, thread: Thread, comment: int, text: str) -> None: ...

    @abstractmethod
    async def pull(self, number: int) -> Pull: ...

    @abstractmethod
    async def pulls_from(self, branch: str) -> list[Pull]:
        """The open pull requests from this repository's own branch of that name."""

    @abstractmethod
    async def pulls_at(self, commit: str) -> list[Pull]:
        """The open pull requests whose tip is that commit."""

    @abstractmethod
    async def open_pull(self, branch: str, base: str, title: str, text: str) -> Pull:
        """Opens a pull request. Raises Refused if the branch has one."""

    @abstractmethod
    async def edit_pull(self, number: int, text: str) -> None: ...

    @abstractmethod
    async def reviews(self, number: int) -> list[Post]:
        """A pull request's reviews, oldest first, without approvals and drafts."""

    @abstractmethod
    async def mark_verified(self, commit: str, description: str, url: str) -> None:
        """Sets the commit's status, unless it has it or that status could pass for the project's CI."""

    @abstractmethod
    async def failed_checks(self, commit: str) -> dict[str, str]:
        """Each failed CI job's name, and what can be read of its log."""


def remark(path: str, line: int | None, text: str) -> str:
    """A review's comment with its place. One on a whole file, or on an image, has no line."""
    return f"{path}:{line}: {text}" if line else f"{path}: {text}"


def parse_time(text: str) -> datetime:
    """Reads ISO 8601, and the form of GitLab's webhooks: `2026-01-31 12:00:00 UTC`."""
    return datetime.fromisoformat(text.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-"))
