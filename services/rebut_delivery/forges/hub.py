"""The part of GitHub's API that Gitea and Forgejo share."""

from typing import Any, ClassVar
from urllib.parse import quote

from rebut_delivery.forges.api import Refused
from rebut_delivery.forges.base import (
    STATUS_CONTEXT,
    ChecksFailed,
    Commented,
    Event,
    Post,
    Pull,
    Repository,
    RepositoryInfo,
    Thread,
    User,
    moment,
)
from rebut_shared.errors import RebutError

FAILED = ("failure", "error", "timed_out")


class Hub(Repository):
    page_size: ClassVar[dict[str, Any]]

    @property
    def root(self) -> str:
        return f"/repos/{self.path}"

    async def me(self) -> str:
        return str((await self.api.get("/user"))["login"])

    async def project(self) -> RepositoryInfo:
        found = await self.api.get(self.root)
        return RepositoryInfo(
            found["full_name"], found["default_branch"], found.get("permissions", {}).get("push", False)
        )

    async def can_write(self, user: User) -> bool:
        try:
            found = await self.api.get(f"{self.root}/collaborators/{quote(user.login, safe='')}/permission")
        except Refused as refusal:
            if refusal.status == 404:
                return False
            raise
        return found["permission"] in ("write", "admin", "owner")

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

    async def listed(self, path: str, field: str | None = None, **query: str) -> list[Any]:
        return await self.api.pages(self.root + path, field, **query, **self.page_size)


def shared_event(name: str, payload: Any) -> Event | None:
    match name, payload.get("action"):
        case "issue_comment", "created":
            issue, comment = payload["issue"], payload["comment"]
            thread = Thread(issue["number"], is_pull=bool(issue.get("pull_request")))
            return Commented(user(payload["sender"]), moment(comment["created_at"]), thread, post(issue), post(comment))
        case "status", _ if payload["state"] in FAILED:
            return ChecksFailed(payload["sha"])
        case "check_run" | "check_suite" | "workflow_run", "completed" if payload[name]["conclusion"] in FAILED:
            return ChecksFailed(payload[name]["head_sha"])
    return None


def user(found: Any) -> User:
    """A deleted account comes as null."""
    return User(found["id"], found["login"]) if found else User(0, "ghost")


def post(found: Any) -> Post:
    edited = moment(found["updated_at"])
    return Post(found["id"], user(found["user"]), found.get("body") or "", edited, found.get("title", ""))


def pull(found: Any) -> Pull:
    head = found["head"]
    return Pull(found["number"], post(found), head["ref"], found["base"]["ref"], head["sha"], found["state"] == "open")


def review(found: Any, remarks: list[Any]) -> Post:
    """A review and its comments on lines, as one text."""
    lines = [
        f"{each['path']}:{each.get('line') or each.get('original_line') or each.get('position') or ''}: {each['body']}"
        for each in remarks
    ]
    return Post(found["id"], user(found["user"]), "\n\n".join([found["body"] or "", *lines]).strip())
