"""Jira and Confluence on loopback, as Cloud or as Data Center. Neither sends a field that it was not asked for."""

import base64
import re
from urllib.parse import parse_qsl, urlsplit

from tests.support.forges.fake import Loopback, Reply

COMMENTS_A_PAGE = 2


class FakeAtlassian:
    """It has the issue SHOP-12 and the `pages` by id. `withheld` holds ends of paths that the token may not ask."""

    def __init__(self, cloud):
        self.cloud, self.expired, self.is_public = cloud, False, False
        self.fields = {"summary": "Round half up", "project": {"projectTypeKey": "software"}}
        self.comments, self.pages, self.withheld = [], {}, ()
        self._loopback = Loopback(self._respond)
        self.url = self._loopback.url
        self.wiki = f"{self.url}/wiki" if cloud else self.url
        self.settings = {"url": self.url, "token": "secret"} | ({"email": "bot@example.com"} if cloud else {})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loopback.close()

    def comment(self, body, properties=None, **fields):
        if self.cloud:
            fields["jsdPublic"] = properties in (None, {"sd.public.comment": {"internal": False}})
        listed = [{"key": key, "value": value} for key, value in (properties or {}).items()]
        self.comments.append({"author": {"displayName": "Reporter"}, "body": body, "properties": listed, **fields})

    def add_page(self, number, parent=None, user=(), group=()):
        """`user` and `group` are the only ones who may see it, and what lies below it."""
        above = [*self.pages[parent]["above"], {"id": str(parent)}] if parent else []
        self.pages[number] = {"above": above, "user": list(user), "group": list(group)}
        return f"{self.wiki}/pages/viewpage.action?pageId={number}"

    def _respond(self, method, url, headers, body):
        parts = urlsplit(url)
        reply = self._serve(parts.path, dict(parse_qsl(parts.query)))
        if self._is_signed_in(headers.get("authorization", "")):
            return Reply(403) if parts.path.endswith(self.withheld) else reply
        reason = {"x_seraph_loginreason": "AUTHENTICATED_FAILED"} if self.cloud else {"x_ausername": "anonymous"}
        return Reply(reply.status, reply.body, **reason) if self.is_public else Reply(404, **reason)

    def _is_signed_in(self, authorization):
        scheme, _, credential = authorization.partition(" ")
        token = base64.b64decode(credential).decode().partition(":")[2] if scheme == "Basic" else credential
        return token == "secret" and not self.expired and (scheme == "Basic" or not self.cloud)

    def _serve(self, path, query):
        expand = query.get("expand", "").split(",")
        if path == "/rest/api/2/issue/SHOP-12":
            fields = self.fields | {"comment": self._comments(0, expand=[])}
            asked = {name: fields[name] for name in query["fields"].split(",") if name in fields}
            return Reply(200, {"key": "SHOP-12", "fields": asked})
        if path == "/rest/api/2/issue/SHOP-12/comment":
            return Reply(200, self._comments(int(query.get("startAt", 0)), expand))
        found = re.fullmatch(r"(\D+2?\D+)/(\d+)(.*)", path)
        if not found or not (page := self.pages.get(int(found[2]))):
            return Reply(404)
        content = {"title": f"Page {found[2]}", "body": {"storage": {"value": f"<p>Text {found[2]}</p>"}}}
        match self.cloud, found[1], found[3]:
            case True, "/wiki/api/v2/pages", "":
                return Reply(200, content if query.get("body-format") == "storage" else content | {"body": {}})
            case True, "/wiki/api/v2/pages", "/ancestors":
                return Reply(200, {"results": page["above"][-int(query.get("limit", 25)) :]})
            case False, "/rest/api/content", "":
                expansions = {"body.storage": content, "ancestors": {"ancestors": page["above"]}}
                return Reply(200, {key: value for name in expand for key, value in expansions[name].items()})
            case (True, "/wiki/rest/api/content", rest) | (False, "/rest/api/content", rest):
                if rest == "/restriction/byOperation/read":
                    kinds = [kind for kind in ("user", "group") if f"restrictions.{kind}" in expand]
                    return Reply(200, {"restrictions": {kind: {"results": page[kind]} for kind in kinds}})
        return Reply(404)

    def _comments(self, start, expand):
        shown = [
            {name: value for name, value in comment.items() if name != "properties" or name in expand}
            for comment in self.comments[start : start + COMMENTS_A_PAGE]
        ]
        return {"comments": shown, "total": len(self.comments)}
