"""GitHub and GitHub Enterprise Server, with a token or as an App."""

import re
import time
from typing import Any

import structlog

from rebut_delivery.forges import hub
from rebut_delivery.forges.api import Api, Refused
from rebut_delivery.forges.base import Post, Pull, Repository, parse_time
from rebut_delivery.settings import GitHubAccount
from rebut_shared.errors import RebutError

log = structlog.get_logger()

RENEW_EARLY = 600
"""Seconds. A token must outlast the git command that it is given to."""

installation_tokens: dict[tuple[str, str], tuple[str, float]] = {}
"""By App and repository, with the time at which each is to be renewed."""


class GitHub(hub.Hub):
    account: GitHubAccount
    template_paths = (".github/pull_request_template.md", "pull_request_template.md", "docs/pull_request_template.md")
    routes = {"issue": "issues", "pull": "pull"}

    def upload_url(self, address: str) -> str | None:
        own = rf"(?:{re.escape(str(self.account.url))}/user-attachments/assets|{re.escape(self.url)}/assets/\d+)"
        older = r"https://user-images\.githubusercontent\.com/\d+/[\w-]+\.\w+"
        is_upload = re.fullmatch(own + r"/[0-9a-f-]{36}", address, re.IGNORECASE) or re.fullmatch(older, address)
        return address if is_upload else None

    def is_storage(self, host: str) -> bool:
        hosts = (
            r"(private-)?user-images\.githubusercontent\.com|github-production-user-asset-6210df\.s3\.amazonaws\.com"
        )
        return self.account.url == "https://github.com" and bool(re.fullmatch(hosts, host))

    def api_url(self) -> str:
        host = str(self.account.url).removeprefix("https://")
        return (
            f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{self.account.url}/api/v3"
        )

    async def token(self, refused: bool = False) -> str | None:
        if not self.account.app_id:
            return await Repository.token(self)
        key = (str(self.account.app_id), self.url)
        if refused or installation_tokens.get(key, ("", 0))[1] < time.time():
            installation = await self._as_app().get(f"{self.root}/installation")
            only = {"repositories": [self.path.partition("/")[2]]}
            made = await self._as_app().send("POST", f"/app/installations/{installation['id']}/access_tokens", only)
            installation_tokens[key] = made["token"], parse_time(made["expires_at"]).timestamp() - RENEW_EARLY
        return installation_tokens[key][0]

    def _as_app(self) -> Api:
        async def signed(refused: bool) -> str:
            import jwt

            assert self.account.private_key
            now = int(time.time())
            claims = {"iat": now - 60, "exp": now + 540, "iss": str(self.account.app_id)}
            try:
                return jwt.encode(claims, self.account.private_key.get_secret_value().replace("\\n", "\n"), "RS256")
            except (jwt.PyJWTError, ValueError):
                raise RebutError(
                    "github.private_key is not an RSA key.", "Give the text of the App's PEM file."
                ) from None

        return Api(self.client, self.api_url(), signed)

    async def me(self) -> str:
        if self.account.app_id:
            return f"{(await self._as_app().get('/app'))['slug']}[bot]"
        try:
            return await super().me()
        except Refused:
            return "[bot]"  # a token that an App or a workflow was issued may not ask whose it is

    async def pulls_from(self, branch: str) -> list[Pull]:
        return [hub.pull(each) for each in await self.listed("/pulls", head=f"{self.path.split('/')[0]}:{branch}")]

    async def pulls_at(self, commit: str) -> list[Pull]:
        pulls = map(hub.pull, await self.listed(f"/commits/{commit}/pulls"))
        return [pull for pull in pulls if pull.is_open and pull.commit == commit]

    async def reviews(self, number: int) -> list[Post]:
        remarks = await self.listed(f"/pulls/{number}/comments")
        return [
            hub.review(review, [remark for remark in remarks if remark["pull_request_review_id"] == review["id"]])
            for review in await self.listed(f"/pulls/{number}/reviews")
            if review["state"] in ("COMMENTED", "CHANGES_REQUESTED")
        ]

    async def failed_checks(self, commit: str) -> dict[str, str]:
        failed = await super().failed_checks(commit)
        # A fine-grained personal token cannot be allowed to read check runs, but it can read Actions' own jobs.
        for read in (self._failed_check_runs, self._failed_jobs):
            try:
                return failed | await read(commit)
            except Refused as refusal:
                log.warning("cannot read all of a commit's checks", cause=refusal.cause)
        return failed

    async def _failed_check_runs(self, commit: str) -> dict[str, str]:
        failed = {}
        for check in await self.listed(f"/commits/{commit}/check-runs", "check_runs"):
            if check["conclusion"] in hub.FAILED:
                parts = [check["output"]["summary"], check["output"]["text"]]
                if (check["app"] or {}).get("slug") == "github-actions":
                    parts.append(await self._job_log(check["id"]))
                failed[check["name"]] = "\n".join(filter(None, parts))
        return failed

    async def _failed_jobs(self, commit: str) -> dict[str, str]:
        return {
            job["name"]: await self._job_log(job["id"])
            for run in await self.listed("/actions/runs", "workflow_runs", head_sha=commit)
            if run["conclusion"] not in ("success", "skipped")
            for job in await self.listed(f"/actions/runs/{run['id']}/jobs", "jobs")
            if job["conclusion"] in hub.FAILED
        }

    async def _job_log(self, job: int) -> str:
        return await self.api.log(f"{self.root}/actions/jobs/{job}/logs")

    @staticmethod
    def labels_in(action: str | None, payload: Any) -> list[Any]:
        return [payload["label"]] if action == "labeled" else []
