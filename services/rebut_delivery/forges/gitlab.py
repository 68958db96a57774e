"""GitLab, hosted or self-managed."""

import re
from typing import Any
from urllib.parse import quote, unquote

from rebut_delivery.forges.base import (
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

DEVELOPER = 30


class GitLab(Repository):
    pull_ref = "refs/merge-requests/{}/head"
    git_user = "oauth2"
    template_paths = (".gitlab/merge_request_templates/default.md",)
    routes = {"issue": "-/issues", "pull": "-/merge_requests"}

    def api_url(self) -> str:
        return f"{self.account.url}/api/v4"

    @property
    def root(self) -> str:
        return f"/projects/{quote(self.path, safe='')}"

    def upload_url(self, address: str) -> str | None:
        """Only the API takes a token, and it serves only this project's uploads."""
        prefix = rf"(?:{re.escape(self.url)}|(?:{re.escape(str(self.account.url))})?/-/project/\d+)?"
        found = re.fullmatch(prefix + r"/uploads/([0-9a-f]{32})/([^/?#]+\.\w+)", address)
        return f"{self.api_url()}{self.root}/uploads/{found[1]}/{quote(unquote(found[2]), safe='')}" if found else None

    async def me(self) -> str:
        return _user(await self.api.get("/user")).login

    async def project(self) -> RepositoryInfo:
        found = await self.api.get(self.root)
        levels = [access["access_level"] for access in found.get("permissions", {}).values() if access]
        return RepositoryInfo(
            found["path_with_namespace"], found["default_branch"], max(levels, default=0) >= DEVELOPER
        )

    async def can_write(self, user: User) -> bool:
        member = await self.api.find(f"{self.root}/members/all/{user.id}")
        return bool(member and member["access_level"] >= DEVELOPER and member["state"] == "active")

    async def issue(self, number: int) -> Post:
        found = await self.api.get(f"{self.root}/issues/{number}")
        if found["confidential"]:
            raise RebutError(
                f"{self.address(Thread(number))} is confidential, and a merge request would publish what it says.",
                "Give the text to `rebut run` in a clone instead.",
            )
        return _opening(found)

    async def comments(self, thread: Thread) -> list[Post]:
        return [_note(note) for note in await self._notes(thread)]

    async def add_comment(self, thread: Thread, text: str) -> None:
        await self.api.send("POST", f"{self.root}{_route(thread)}/notes", {"body": text}, repeatable=False)

    async def edit_comment(self, thread: Thread, comment: int, text: str) -> None:
        await self.api.send("PUT", f"{self.root}{_route(thread)}/notes/{comment}", {"body": text})

    async def pull(self, number: int) -> Pull:
        return _pull(await self.api.get(f"{self.root}/merge_requests/{number}"))

    async def pulls_from(self, branch: str) -> list[Pull]:
        found = await self.listed("/merge_requests", state="opened", source_branch=branch)
        return [_pull(each) for each in found if each["source_project_id"] == each["target_project_id"]]

    async def pulls_at(self, commit: str) -> list[Pull]:
        pulls = map(_pull, await self.listed(f"/repository/commits/{commit}/merge_requests"))
        return [pull for pull in pulls if pull.is_open and pull.commit == commit]

    async def pulls_tested(self, event: ChecksFailed) -> list[Pull]:
        """A merged-results pipeline runs on a commit of no branch, which has the request's tip as a parent."""
        if event.pull is None:
            return await super().pulls_tested(event)
        pull, tested = await self.pull(event.pull), await self.api.get(f"{self.root}/repository/commits/{event.commit}")
        return [pull] if pull.is_open and pull.commit in (event.commit, *tested["parent_ids"][1:]) else []

    async def open_pull(self, branch: str, base: str, title: str, text: str) -> Pull:
        body = {"source_branch": branch, "target_branch": base, "title": title, "description": text}
        return _pull(await self.api.send("POST", f"{self.root}/merge_requests", body))

    async def edit_pull(self, number: int, text: str) -> None:
        await self.api.send("PUT", f"{self.root}/merge_requests/{number}", {"description": text})

    async def reviews(self, number: int) -> list[Post]:
        """GitLab's API has no review as a whole, so each comment on a line counts as one."""
        notes = await self._notes(Thread(number, is_pull=True))
        return [_note(note) for note in notes if note.get("type") == "DiffNote" and not note.get("resolved")]

    async def mark_verified(self, commit: str, description: str, url: str) -> None:
        """Sets nothing. Here a status joins a pipeline or makes a passed one, which then counts for the merge."""

    async def failed_checks(self, commit: str) -> dict[str, str]:
        return {
            job["name"]: await self.api.log(f"{self.root}/jobs/{job['id']}/trace")
            for job in await self.listed(f"/repository/commits/{commit}/statuses")
            if job["status"] == "failed" and not job["allow_failure"]
        }

    async def _notes(self, thread: Thread) -> list[Any]:
        """A thread's notes, without the internal ones, which could otherwise end up in a public merge request."""
        notes = await self.listed(f"{_route(thread)}/notes", sort="asc", order_by="created_at")
        return [note for note in notes if not (note["system"] or note.get("internal") or note.get("confidential"))]

    @classmethod
    def read_event(cls, name: str, payload: Any) -> tuple[str, Event] | None:
        event: Event | None = None
        found = payload.get("object_attributes", {})
        if name == "Issue Hook" and found["state"] == "opened" and not found.get("confidential"):
            unchanged = {"previous": [], "current": payload.get("labels", []) if found.get("action") == "open" else []}
            change = payload.get("changes", {}).get("labels", unchanged)
            before, now = ({label["title"] for label in change[when]} for when in ("previous", "current"))
            at, thread = parse_time(found["updated_at"]), Thread(found["iid"])
            event = Labelled(_user(payload["user"]), at, thread, _opening(found), sorted(now - before))
        elif name == "Note Hook" and found.get("action", "create") == "create":
            event = _note_event(payload)
        elif name == "Pipeline Hook" and found["status"] == "failed":
            event = ChecksFailed(found["sha"], (payload.get("merge_request") or {}).get("iid"))
        return (payload["project"]["web_url"], event) if event else None


def _note_event(payload: Any) -> Event | None:
    note, sender = payload["object_attributes"], _user(payload["user"])
    subject = payload.get("issue") or payload.get("merge_request")
    is_internal = note.get("internal") or payload.get("event_type") == "confidential_note"
    if not subject or subject.get("confidential") or is_internal:
        return None
    thread = Thread(subject["iid"], is_pull="merge_request" in payload)
    if note.get("type") == "DiffNote":
        return Reviewed(sender, thread)
    comment = Post(note["id"], sender, note["note"])
    return Commented(sender, parse_time(note["created_at"]), thread, _opening(subject), comment)


def _route(thread: Thread) -> str:
    return f"/{'merge_requests' if thread.is_pull else 'issues'}/{thread.number}"


def _user(found: Any) -> User:
    return User(found["id"], found["username"])


def _opening(found: Any) -> Post:
    """Reads an issue or a merge request. A webhook gives only its author's id."""
    author = User(found["author_id"], f"user {found['author_id']}") if "author_id" in found else _user(found["author"])
    return Post(found["id"], author, found["description"] or "", title=found["title"])


def _note(found: Any) -> Post:
    text = found["body"]
    if place := found.get("position"):
        text = remark(place["new_path"] or place["old_path"], place.get("new_line") or place.get("old_line"), text)
    return Post(found["id"], _user(found["author"]), text, parse_time(found["updated_at"]))


def _pull(found: Any) -> Pull:
    branches = found["source_branch"], found["target_branch"]
    return Pull(found["iid"], _opening(found), *branches, found["sha"], found["state"] == "opened")
