"""A self-managed GitLab on loopback, with a path prefix and subgroups.

It is written from GitLab's API and webhook documentation. No schema validates it, so each route lists the
parameters that it takes, and refuses others.
"""

import re
from datetime import UTC, datetime
from urllib.parse import unquote

from tests.support.forges import BOT, DEFAULT_BRANCH, OUTSIDER, WRITER
from tests.support.forges.fake import USERS, Fake, Reply, route
from tests.support.repos import run_git

PROJECT = "/projects/{project}"
LEVELS = {USERS[WRITER]: 30, USERS[BOT]: 30, USERS[OUTSIDER]: 20}

FILE = {"new_path": "shop.py", "old_path": "shop.py"}
POSITIONS = {
    "line": FILE | {"position_type": "text", "new_line": 1, "old_line": None},
    "removed line": FILE | {"position_type": "text", "new_line": None, "old_line": 2},
    "file": FILE | {"position_type": "file"},
    "image": FILE | {"position_type": "image", "width": 80, "height": 60, "x": 3, "y": 4},
}


def user(login):
    return {"id": USERS[login], "username": login}


def takes(request, *names):
    assert {*request.query, *(request.body or {})} <= {"page", "per_page", *names}


def markdown(text):
    assert not re.search(r"^/\w", text.replace("\r", ""), re.MULTILINE), "GitLab would run this as a quick action"
    return text


def subject(thread):
    state = "opened" if thread.is_open else "closed"
    fields = {"id": thread.id, "iid": thread.number, "title": thread.title, "description": thread.text, "state": state}
    return fields | {"confidential": getattr(thread, "confidential", False)}


def note(post):
    fields = {"id": post.id, "body": post.text, "author": user(post.author), "updated_at": post.at, "type": None}
    if post.kind == "remark":
        fields |= {"type": "DiffNote", "position": POSITIONS[getattr(post, "on", "line")], "resolved": False}
    return fields | {"system": post.kind == "system", "internal": post.kind == "internal"}


def hook_time():
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


class FakeGitLab(Fake):
    forge, prefix, api, path = "gitlab", "/code", "/api/v4", "acme/web/shop"
    process_mode = "unordered"

    def __init__(self, folder):
        super().__init__(folder)
        self.pipelines = []

    def label(self, number, by=WRITER, name="rebut"):
        attributes = self._hooked(number) | {"action": "update", "updated_at": hook_time()}
        changes = {"labels": {"previous": [{"title": "old"}], "current": [{"title": "old"}, {"title": name}]}}
        return self._event("Issue Hook", by, object_attributes=attributes, changes=changes)

    def comment(self, number, text, by=WRITER, kind="comment", on="line"):
        post = self.record(self.posts, kind=kind, number=number, author=by, text=text, on=on)
        attributes = {"id": post.id, "note": text, "action": "create", "created_at": hook_time()}
        target = {"merge_request" if self.threads[number].branch else "issue": self._hooked(number)}
        attributes |= {name: note(post)[name] for name in ("type", "internal")}
        return self._event("Note Hook", by, object_attributes=attributes, **target)

    def review(self, number, remarks, by=WRITER):
        return [self.comment(number, text, by, "remark") for text in remarks][-1]

    def fail_check(self, commit, name, log, merge_request=None):
        pipeline = self.record(self.pipelines, commit=commit, source="merge_request_event" if merge_request else "push")
        self.record(self.checks, commit=commit, name=name, state="failed", log=log)
        attributes = {"id": pipeline.id, "sha": commit, "status": "failed", "source": pipeline.source}
        return self._event("Pipeline Hook", WRITER, object_attributes=attributes, merge_request=merge_request)

    def fail_merged_result(self, number, name, log):
        """Fails a pipeline on a merge of the request into its target. No branch has that commit."""
        thread, tips = self.threads[number], self.branches()
        parents = "-p", tips[thread.base], "-p", tips[thread.branch]
        commit = run_git(self.remote, "commit-tree", *parents, "-m", name, f"{tips[thread.branch]}^{{tree}}")
        return self.fail_check(commit, name, log, {"id": thread.id, "iid": number})

    def _hooked(self, number):
        return subject(self.threads[number]) | {"author_id": USERS[self.threads[number].author]}

    def _event(self, event, by, **parts):
        return self.webhook(event, {"user": user(by), "project": {"web_url": self.url}, **parts})

    def _pull(self, thread):
        ends = {"source_branch": thread.branch, "target_branch": thread.base, "sha": self.branches()[thread.branch]}
        return subject(thread) | ends | {"author": user(thread.author), "source_project_id": 1, "target_project_id": 1}

    def _kind(self, kind, iid):
        assert kind == ("merge_requests" if self.thread(iid).branch else "issues")

    def is_ours(self, named):
        return unquote(named.pop("project", self.path)).lower() == self.path

    @route("GET", "/user")
    def get_user(self, request):
        return user(BOT)

    @route("GET", PROJECT)
    def get_project(self, request):
        permissions = {"project_access": None, "group_access": {"access_level": 30}}
        return {"path_with_namespace": self.path, "default_branch": DEFAULT_BRANCH, "permissions": permissions}

    @route("GET", PROJECT + "/members/all/{user_id}")
    def get_member(self, request, user_id):
        if int(user_id) not in LEVELS:
            raise Reply(404)
        return {"id": int(user_id), "access_level": LEVELS[int(user_id)], "state": "active"}

    @route("GET", PROJECT + "/issues/{iid}")
    def get_issue(self, request, iid):
        return subject(self.thread(iid)) | {"author": user(self.thread(iid).author)}

    @route("GET", PROJECT + "/{kind}/{iid}/notes")
    def list_notes(self, request, kind, iid):
        takes(request, "sort", "order_by")
        self._kind(kind, iid)
        notes = [note(post) for post in self.posts_on(iid, "comment", "remark", "system", "internal")]
        return self.page(request, notes if request.query.get("sort") == "asc" else notes[::-1])

    @route("POST", PROJECT + "/{kind}/{iid}/notes")
    def add_note(self, request, kind, iid):
        takes(request, "body")
        self._kind(kind, iid)
        text = markdown(request.body["body"])
        return note(self.record(self.posts, kind="comment", number=int(iid), author=BOT, text=text))

    @route("PUT", PROJECT + "/{kind}/{iid}/notes/{note_id}")
    def edit_note(self, request, kind, iid, note_id):
        takes(request, "body")
        self._kind(kind, iid)
        self.post(note_id).text = markdown(request.body["body"])
        return note(self.post(note_id))

    @route("GET", f"{PROJECT}/merge_requests")
    def list_pulls(self, request):
        takes(request, "state", "source_branch")
        return self.page(
            request, [self._pull(p) for p in self.open_pulls() if p.branch == request.query["source_branch"]]
        )

    @route("POST", f"{PROJECT}/merge_requests")
    def open_pull(self, request):
        takes(request, "source_branch", "target_branch", "title", "description")
        body, duplicate = request.body, Reply(409, {"message": ["Another open merge request already exists"]})
        fields = body["source_branch"], body["target_branch"], body["title"], markdown(body["description"])
        return self._pull(self.new_pull(*fields, "refs/merge-requests/{}/head", duplicate))

    @route("GET", PROJECT + "/merge_requests/{iid}")
    def get_pull(self, request, iid):
        return self._pull(self.thread(iid))

    @route("PUT", PROJECT + "/merge_requests/{iid}")
    def edit_pull(self, request, iid):
        takes(request, "description")
        self.thread(iid).text = markdown(request.body["description"])
        return self._pull(self.thread(iid))

    @route("GET", PROJECT + "/repository/commits/{sha}/merge_requests")
    def list_pulls_at(self, request, sha):
        holders = run_git(self.remote, "branch", "--format=%(refname:short)", "--contains", sha).split()
        return self.page(request, [self._pull(pull) for pull in self.open_pulls() if pull.branch in holders])

    @route("GET", PROJECT + "/repository/commits/{sha}")
    def get_commit(self, request, sha):
        return {"id": sha, "parent_ids": run_git(self.remote, "rev-parse", f"{sha}^@").split()}

    @route("GET", PROJECT + "/repository/commits/{sha}/statuses")
    def list_statuses(self, request, sha):
        takes(request, "name")
        checks = [each for each in self.checks if each.commit == sha and request.query.get("name") in (None, each.name)]
        return self.page(
            request, [{"id": c.id, "name": c.name, "status": c.state, "allow_failure": False} for c in checks]
        )

    @route("POST", PROJECT + "/statuses/{sha}")
    def add_status(self, request, sha):
        takes(request, "state", "name", "description", "target_url", "ref", "pipeline_id")
        joined = [each for each in self.pipelines if (each.commit, each.id) == (sha, request.body.get("pipeline_id"))]
        assert joined, "GitLab could make a new pipeline of this status, and show it in place of the project's own"
        return {"id": self.record(self.checks, commit=sha, name=request.body["name"], state=request.body["state"]).id}

    @route("GET", PROJECT + "/jobs/{job_id}/trace")
    def get_log(self, request, job_id):
        return next(check.log for check in self.checks if check.id == int(job_id)).encode()

    @route("PUT", PROJECT + "/resource_groups/rebut")
    def edit_resource_group(self, request):
        takes(request, "process_mode")
        self.process_mode = request.body["process_mode"]
        return {"key": "rebut", "process_mode": self.process_mode}
