"""Gitea and Forgejo."""

from datetime import datetime
from typing import Any

from rebut_delivery.forges import hub
from rebut_delivery.forges.base import Event, Labelled, Post, Pull, Reviewed, Thread, moment


class Gitea(hub.Hub):
    forms = tuple(f"{folder}pull_request_template.md" for folder in ("", ".forgejo/", ".gitea/", ".github/"))
    routes = {"issue": "issues", "pull": "pulls"}
    page_size = {"limit": 50}

    def api_url(self) -> str:
        return f"{self.account.url}/api/v1"

    async def labelling(self, event: Labelled, label: str) -> datetime | None:
        """The event lists all of the issue's labels, and not which one changed. The timeline knows."""
        timeline = await self.listed(f"/issues/{event.thread.number}/timeline")
        changes = [each for each in timeline if each["label"] and each["label"]["name"].casefold() == label.casefold()]
        if changes and changes[-1]["body"] == "1" and hub.user(changes[-1]["user"]) == event.sender:
            return moment(changes[-1]["created_at"])
        return None

    async def pulls_from(self, branch: str) -> list[Pull]:
        pulls = await self.listed("/pulls", state="open")
        own = [each for each in pulls if each["head"]["repo_id"] == each["base"]["repo_id"]]
        return [hub.pull(each) for each in own if each["head"]["ref"] == branch]

    async def pulls_at(self, commit: str) -> list[Pull]:
        return [hub.pull(each) for each in await self.listed("/pulls", state="open") if each["head"]["sha"] == commit]

    async def reviews(self, number: int) -> list[Post]:
        return [
            hub.review(review, await self.api.get(f"{self.root}/pulls/{number}/reviews/{review['id']}/comments"))
            for review in await self.listed(f"/pulls/{number}/reviews")
            if review["state"] in ("COMMENT", "REQUEST_CHANGES")
        ]

    @staticmethod
    def read_event(name: str, payload: Any) -> tuple[str, Event] | None:
        event: Event | None
        match name, payload.get("action"):
            case "issues", "label_updated" | "opened" if payload["issue"]["state"] == "open":
                issue = payload["issue"]
                at, labels = moment(issue["updated_at"]), [label["name"] for label in issue["labels"] or []]
                event = Labelled(hub.user(payload["sender"]), at, Thread(issue["number"]), hub.post(issue), labels)
            case _, "reviewed":
                event = Reviewed(hub.user(payload["sender"]), Thread(payload["pull_request"]["number"], is_pull=True))
            case _:
                event = hub.shared_event(name, payload)
        return (payload["repository"]["html_url"], event) if event else None
