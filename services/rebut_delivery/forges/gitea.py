"""Gitea and Forgejo."""

import re
from datetime import datetime
from typing import Any

from rebut_delivery.forges import hub
from rebut_delivery.forges.base import Labelled, Post, Pull, parse_time


class Gitea(hub.Hub):
    template_paths = tuple(f"{folder}pull_request_template.md" for folder in ("", ".forgejo/", ".gitea/", ".github/"))
    routes = {"issue": "issues", "pull": "pulls"}
    page_size = {"limit": 50}

    def api_url(self) -> str:
        return f"{self.account.url}/api/v1"

    def upload_url(self, address: str) -> str | None:
        prefix = rf"(?:(?:{re.escape(self.url)}|{re.escape(str(self.account.url))})/|/)?"
        found = re.fullmatch(prefix + r"(attachments/[0-9a-f-]{36})", address, re.IGNORECASE)
        return f"{self.account.url}/{found[1]}" if found else None

    async def labelling(self, event: Labelled, label: str) -> datetime | None:
        """Asks the timeline, since the event lists all of the issue's labels and not which one changed."""
        timeline = await self.listed(f"/issues/{event.thread.number}/timeline")
        changes = [each for each in timeline if each["label"] and each["label"]["name"].casefold() == label.casefold()]
        if changes and changes[-1]["body"] == "1" and hub.user(changes[-1]["user"]) == event.sender:
            return parse_time(changes[-1]["created_at"])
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
    def labels_in(action: str | None, payload: Any) -> list[Any]:
        return payload["issue"]["labels"] or [] if action in ("label_updated", "opened") else []
