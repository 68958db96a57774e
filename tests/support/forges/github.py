"""GitHub Enterprise Server on loopback. Every request and every success is validated against GitHub's description."""

from datetime import UTC, datetime, timedelta

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.forges import BOT, DEFAULT_BRANCH, WRITER, openapi
from tests.support.forges.fake import USERS, Fake, Loopback, Reply, route

REPO = "/repos/{owner}/{repo}"
BODY_LIMIT = 65_536
PLACES = {
    "line": {"subject_type": "line", "line": 1},
    "removed line": {"subject_type": "line", "line": 2, "side": "LEFT"},
    "file": {"subject_type": "file", "position": 1},
}


def user(login):
    return {"id": USERS.get(login, 4), "login": login}


def words(post):
    return {"id": post.id, "user": user(post.author), "body": post.text, "updated_at": post.at}


def issue(thread):
    return words(thread) | {"number": thread.number, "title": thread.title, "state": "open"}


def limited(text):
    if len(text) > BODY_LIMIT:
        raise Reply(422, {"message": "Body is too long (maximum is 65536 characters)"})
    return text


class FakeGitHub(Fake):
    forge, api, path = "github", "/api/v3", "acme/shop"
    app_key = None
    login = BOT
    withheld = ()
    """The permissions that the token lacks. A fine-grained personal token cannot have `checks`."""

    def __enter__(self):
        self.log_requests = []
        self._logs = Loopback(self._serve_log)
        return self

    def __exit__(self, *_):
        self._logs.close()
        super().__exit__()

    def install_app(self):
        """Has the fake hand out installation tokens to App 77, and gives that App's private key."""
        key = rsa.generate_private_key(65537, 2048)
        self.app_key, self.login = key.public_key(), "rebut[bot]"
        return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()

    def label(self, number, by=WRITER, name="rebut"):
        self.threads[number].at = datetime.now(UTC).isoformat()
        return self._event("issues", "labeled", by, issue=issue(self.threads[number]), label={"name": name})

    def comment(self, number, text, by=WRITER):
        post, thread = (
            self.record(self.posts, kind="comment", number=number, author=by, text=text),
            self.threads[number],
        )
        subject = issue(thread) | ({"pull_request": {"url": self.url}} if thread.branch else {})
        return self._event("issue_comment", "created", by, issue=subject, comment=words(post) | {"created_at": post.at})

    def review(self, number, remarks, by=WRITER, on="line"):
        review = self.record(self.posts, kind="review", number=number, author=by, text="")
        for text in remarks:
            self.record(self.posts, kind="remark", number=number, author=by, text=text, review=review.id, on=on)
        return self._event("pull_request_review", "submitted", by, pull_request={"number": number})

    def fail_check(self, commit, name, log):
        self.record(self.checks, commit=commit, name=name, state="failure", log=log)
        return self._event("check_run", "completed", BOT, check_run={"head_sha": commit, "conclusion": "failure"})

    def _event(self, event, action, by, **parts):
        payload = openapi.example(event, action, sender=user(by), repository={"html_url": self.url}, **parts)
        return self.webhook(event, payload)

    def _pull(self, thread):
        head = {"ref": thread.branch, "sha": self.branches()[thread.branch]}
        return issue(thread) | {
            "state": "open" if thread.is_open else "closed",
            "head": head,
            "base": {"ref": thread.base},
        }

    def _needs(self, permission):
        if permission in self.withheld:
            raise Reply(403, {"message": "Resource not accessible by personal access token"})

    def _jobs(self, commit):
        return [check for check in self.checks if check.commit == commit and check.log is not None]

    def _serve_log(self, method, url, headers, body):
        self.log_requests.append(dict(headers))
        return Reply(200, next(check.log for check in self.checks if url == f"/{check.id}").encode())

    def is_ours(self, named):
        return "owner" not in named or f"{named.pop('owner')}/{named.pop('repo')}".lower() == self.path

    def authenticate(self, request):
        if request.path.startswith(f"{self.api}/app") or request.path.endswith("/installation"):
            claims = jwt.decode(request.token, self.app_key, ["RS256"], issuer="77")
            assert claims["exp"] - claims["iat"] <= 600
        else:
            super().authenticate(request)

    def check(self, method, template, request, reply):
        openapi.check_request(method, template, request.query, request.body)
        reply.body = openapi.valid_reply(method, template, reply.status, reply.body)

    @route("GET", "/user")
    def get_user(self, request):
        if self.login.endswith("[bot]"):
            raise Reply(403, {"message": "Resource not accessible by integration"})
        return user(BOT) | {"user_view_type": "private"}

    @route("GET", "/app")
    def get_app(self, request):
        return {"slug": self.login.removesuffix("[bot]")}

    @route("GET", f"{REPO}/installation")
    def get_installation(self, request):
        return {"id": 5, "account": None}

    @route("POST", "/app/installations/{installation_id}/access_tokens")
    def make_token(self, request, installation_id):
        assert (installation_id, request.body) == ("5", {"repositories": ["shop"]})
        self.valid_tokens.add(token := f"installation-token-{next(self._ids)}")
        return {"token": token, "expires_at": (datetime.now(UTC) + timedelta(hours=1)).isoformat()}

    @route("GET", REPO)
    def get_repository(self, request):
        return {"full_name": self.path, "default_branch": DEFAULT_BRANCH, "permissions": {"push": True}}

    @route("GET", REPO + "/collaborators/{username}/permission")
    def get_permission(self, request, username):
        if username not in USERS:
            raise Reply(404)
        return {"permission": "write" if username in (WRITER, BOT) else "read"}

    @route("GET", REPO + "/issues/{issue_number}")
    def get_issue(self, request, issue_number):
        return issue(self.thread(issue_number))

    @route("GET", REPO + "/issues/{issue_number}/comments")
    def list_comments(self, request, issue_number):
        return self.page(request, [words(post) for post in self.posts_on(issue_number, "comment")])

    @route("POST", REPO + "/issues/{issue_number}/comments")
    def add_comment(self, request, issue_number):
        text = limited(request.body["body"])
        return words(self.record(self.posts, kind="comment", number=int(issue_number), author=self.login, text=text))

    @route("PATCH", REPO + "/issues/comments/{comment_id}")
    def edit_comment(self, request, comment_id):
        self.post(comment_id).text = limited(request.body["body"])
        return words(self.post(comment_id))

    @route("GET", f"{REPO}/pulls")
    def list_pulls(self, request):
        pulls = [self._pull(pull) for pull in self.open_pulls() if request.query["head"] == f"acme:{pull.branch}"]
        return self.page(request, pulls)

    @route("POST", f"{REPO}/pulls")
    def open_pull(self, request):
        body, duplicate = request.body, Reply(422, {"errors": [{"message": "A pull request already exists"}]})
        text = limited(body["body"])
        return self._pull(
            self.new_pull(body["head"], body["base"], body["title"], text, "refs/pull/{}/head", duplicate)
        )

    @route("GET", REPO + "/pulls/{pull_number}")
    def get_pull(self, request, pull_number):
        return self._pull(self.thread(pull_number))

    @route("PATCH", REPO + "/pulls/{pull_number}")
    def edit_pull(self, request, pull_number):
        self.thread(pull_number).text = limited(request.body["body"])
        return self._pull(self.thread(pull_number))

    @route("GET", REPO + "/pulls/{pull_number}/reviews")
    def list_reviews(self, request, pull_number):
        reviews = self.posts_on(pull_number, "review")
        return self.page(
            request, [{"id": r.id, "user": user(r.author), "body": "", "state": "COMMENTED"} for r in reviews]
        )

    @route("GET", REPO + "/pulls/{pull_number}/comments")
    def list_remarks(self, request, pull_number):
        remarks = [
            words(each) | {"path": "shop.py", "pull_request_review_id": each.review} | PLACES[each.on]
            for each in self.posts_on(pull_number, "remark")
        ]
        return self.page(request, remarks)

    @route("GET", REPO + "/commits/{commit_sha}/pulls")
    def list_pulls_at(self, request, commit_sha):
        return self.page(request, [self._pull(pull) for pull in self.open_pulls()])

    @route("GET", REPO + "/commits/{ref}/statuses")
    def list_statuses(self, request, ref):
        statuses = [check for check in self.checks if check.commit == ref and check.log is None]
        return self.page(request, [{"id": each.id, "context": each.name, "state": each.state} for each in statuses])

    @route("POST", REPO + "/statuses/{sha}")
    def add_status(self, request, sha):
        assert len(request.body["description"]) <= 140
        name, state = request.body["context"], request.body["state"]
        return {"id": self.record(self.checks, commit=sha, name=name, state=state, log=None).id}

    @route("GET", REPO + "/commits/{ref}/check-runs")
    def list_check_runs(self, request, ref):
        self._needs("checks")
        runs = [
            {"id": check.id, "name": check.name, "conclusion": check.state, "app": {"slug": "github-actions"}}
            for check in self._jobs(ref)
        ]
        return {"total_count": len(runs), "check_runs": self.page(request, runs)}

    @route("GET", f"{REPO}/actions/runs")
    def list_workflow_runs(self, request):
        """One for each job, and still at work on others."""
        self._needs("actions")
        runs = [{"id": job.id, "conclusion": None} for job in self._jobs(request.query["head_sha"])]
        return {"total_count": len(runs), "workflow_runs": self.page(request, runs)}

    @route("GET", REPO + "/actions/runs/{run_id}/jobs")
    def list_jobs(self, request, run_id):
        jobs = [
            {"id": job.id, "name": job.name, "conclusion": job.state} for job in self.checks if job.id == int(run_id)
        ]
        return {"total_count": len(jobs), "jobs": self.page(request, jobs)}

    @route("GET", REPO + "/actions/jobs/{job_id}/logs")
    def get_log(self, request, job_id):
        openapi.check_request("GET", REPO + "/actions/jobs/{job_id}/logs", request.query, None)
        raise Reply(302, b"", location=f"{self._logs.url}/{job_id}")
