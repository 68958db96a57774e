"""Forges for tests. Each is one repository, and the things that people do there."""

import subprocess
import tempfile
from pathlib import Path

from rebut_schemas.workspace import Source
from tests.support.repos import commit_files, run_git

WRITER, OUTSIDER, BOT = "maintainer", "visitor", "rebut-bot"
DEFAULT_BRANCH = "trunk"


class Host:
    """Subclasses give `forge`, `server`, `path`, `token` and `remote`, the address that people push to."""

    @property
    def url(self):
        return f"{self.server}/{self.path}"

    @property
    def source(self):
        return Source(location=self.url, forge=self.forge)

    @property
    def settings(self):
        return {self.forge: {"url": self.server, "token": self.token}, "delivery": {"repositories": [self.url]}}

    def clone(self, folder):
        run_git(folder.parent, "clone", "--quiet", self.remote, folder)
        return folder

    def push(self, files, branch=DEFAULT_BRANCH):
        """Commits as a person, to a branch that starts from the default one if it is new."""
        with tempfile.TemporaryDirectory() as folder:
            clone = self.clone(Path(folder, "clone"))
            known = f"origin/{branch}" in run_git(clone, "branch", "--remotes").split()
            run_git(clone, "checkout", "--quiet", "-B", branch, *[f"origin/{branch}"] * known)
            commit = commit_files(clone, files, "By a person")
            run_git(clone, "push", "--quiet", "origin", branch)
            return commit

    def branches(self):
        rows = subprocess.check_output(["git", "ls-remote", "--heads", self.remote], text=True).splitlines()
        return {row.split("refs/heads/")[1]: row.split()[0] for row in rows}
