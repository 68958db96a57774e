"""The part of GitHub's API that Gitea and Forgejo share."""

from abc import abstractmethod
from typing import Any
from urllib.parse import quote

from rebut_delivery.forges.base import (
    STATUS_CONTEXT,
    ChecksFailed,
    Commented,
    Event,
    Labelled,
    Post,
    Pull,
    Repository,
    RepositoryInfo,
    Reviewed,
    Thread,
    User,
    parse_time,
    remark,
)
from rebut_shared.errors import RebutError

FAILED = ("failure", "error", "timed_out")


class Hub(Repository):
    async def me(self) -> str:
        return str((await self.api.get("/user"))["login"])

    async def project(self) -> RepositoryInfo:
        found = await self.api.get(self.root)
        return RepositoryInfo(
            found["full_name"], found["default_branch"], found.get("permissions", {}).get("push", False)
        )

    async def can_write(self, user: User) -> bool:
        found = await self.api.find(f"{self.root}/collaborators/{quote(user.login, safe='')}/permission")
        return bool(found and found["permission"] in ("write", "admin", "owner"))

    async def issue(self, number: int) -> Post:
        found = await self.api.get(f"{self.root}/issues/{number}")
        if found.get("pull_request"):
            raise RebutError(f"Number {number} of {self.url} is a pull request.", "Use `rebut review` for those.")
        return post(found)

    async def comments(self, thread: Thread) -> list[Post]:
        return [post(each) for each in await self.listed(f"/issues/{thread.number}/comments")]

    async def add_comment(self, thread: Thread, text: str) -> None:
        await self.api.send("POST", f"{self.root}/issues/{thread.number}/comments", {"body": text}, repeatable=False)

    async def edit_comment(self, thread: Thread, comment: int, text: str) -> None:
        await self.api.send("PATCH", f"{self.root}/issues/comments/{comment}", {"body": text})

    async def pull(self, number: int) -> Pull:
        return pull(await self.api.get(f"{self.root}/pulls/{number}"))

    async def open_pull(self, branch: str, base: str, title: str, text: str) -> Pull:
        body = {"head": branch, "base": base, "title": title, "body": text}
        return pull(await self.api.send("POST", f"{self.root}/pulls", body))

    async def edit_pull(self, number: int, text: str) -> None:
        await self.api.send("PATCH", f"{self.root}/pulls/{number}", {"body": text})

    async def mark_verified(self, commit: str, description: str, url: str) -> None:
        if not any(status["context"] == STATUS_CONTEXT for status in await self.statuses(commit)):
            body = {"state": "success", "context": STATUS_CONTEXT, "description": description, "target_url": url}
            await self.api.send("POST", f"{self.root}/statuses/{commit}", body)

    async def failed_checks(self, commit: str) -> dict[str, str]:
        return {
            status["context"]: f"{status['description'] or ''}\n{status['target_url'] or ''}"
            for status in await self.statuses(commit)
            if status.get("state", status.get("status")) in FAILED
        }

    async def statuses(self, commit: str) -> list[Any]:
        """The latest of each context."""
        found = sorted(await self.listed(f"/commits/{commit}/statuses"), key=lambda status: status["id"])
        return list({status["context"]: status for status in found}.values())

    @staticmethod
    @abstractmethod
    def labels_in(action: str | None, payload: Any) -> list[Any]:
        """The labels that an event about an issue may have put on it."""

    @classmethod
    def read_event(cls, name: str, payload: Any) -> tuple[str, Event] | None:
        event: Event
        match name, payload.get("action"):
            case "issues", action if payload["issue"].get("state") != "closed" and cls.labels_in(action, payload):
                issue, labels = payload["issue"], [label["name"] for label in cls.labels_in(action, payload)]
                at = parse_time(issue["updated_at"])
                event = Labelled(user(payload["sender"]), at, Thread(issue["number"]), post(issue), labels)
            case "issue_comment", "created":
                issue, comment, sender = payload["issue"], payload["comment"], user(payload["sender"])
                thread = Thread(issue["number"], is_pull=bool(issue.get("pull_request")))
                event = Commented(sender, parse_time(comment["created_at"]), thread, post(issue), post(comment))
            case ("pull_request_review", "submitted") | ("pull_request_review_comment", "created") | (_, "reviewed"):
                event = Reviewed(user(payload["sender"]), Thread(payload["pull_request"]["number"], is_pull=True))
            case "status", _ if payload["state"] in FAILED:
                event = ChecksFailed(payload["sha"])
            case "check_run" | "check_suite" | "workflow_run", "completed" if payload[name]["conclusion"] in FAILED:
                event = ChecksFailed(payload[name]["head_sha"])
            case _:
                return None
        return payload["repository"]["html_url"], event


def user(found: Any) -> User:
    """Reads a user. A deleted account comes as null."""
    return User(found["id"], found["login"]) if found else User(0, "ghost")


def post(found: Any) -> Post:
    edited = parse_time(found["updated_at"])
    return Post(found["id"], user(found["user"]), found.get("body") or "", edited, found.get("title", ""))


def pull(found: Any) -> Pull:
    head = found["head"]
    return Pull(found["number"], post(found), head["ref"], found["base"]["ref"], head["sha"], found["state"] == "open")


def review(found: Any, remarks: list[Any]) -> Post:
    """A review and its comments on lines, as one text."""
    lines = [remark(each["path"], _line(each), each["body"]) for each in remarks]
    return Post(found["id"], user(found["user"]), "\n\n".join([found["body"] or "", *lines]).strip())


def _line(found: Any) -> int | None:
    """A comment's line, now or when it was written. Gitea calls it the position."""
    lines = map(found.get, ("line", "original_line", "position", "original_position"))
    return None if found.get("subject_type") == "file" else next(filter(None, lines), None)
