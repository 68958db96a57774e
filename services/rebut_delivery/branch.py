"""A run's milestones as commits on its branch. Doing it again finds the commits that are there."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from rebut_delivery import markdown
from rebut_delivery.origin import Origin, configured
from rebut_delivery.settings import Policy
from rebut_repo.git import git, git_text
from rebut_repo.workspaces import Workspaces
from rebut_repo.workspaces.packs import pack_change
from rebut_schemas.run import Milestone, Run
from rebut_shared.wording import clip

TRAILER = "Rebut-Run"


@dataclass(frozen=True)
class BranchPlan:
    branch: str
    tip: str | None
    """None for a branch that is still to be made."""
    milestones: dict[int, Milestone]
    """Those to be committed, by their number in the run."""
    landed: str | None = None
    """The commit that an earlier try left on the branch."""


def title_of(run: Run) -> str:
    return markdown.subject(run.writeup.title if run.writeup else run.title)


async def plan_branch(origin: Origin, workspaces: Workspaces, run: Run, tree: str) -> BranchPlan | None:
    """Decides what to commit, and where. None if the branch has commits that the verified workspace lacks."""
    branches = await origin.branches()
    done = run.pull_request.milestones if run.pull_request else 0
    new = dict(list(enumerate(run.milestones, 1))[done:])

    async def landed(tip: str) -> str | None:
        form = f"--format=%H %T %(trailers:key={TRAILER},valueonly,separator=%x2C)"
        log = await git_text(origin.path, "log", "--max-count=1000", form, tip, f"^{run.milestones[-1].workspace.base}")
        ours = {f"{tree} {run.run}/{number}" for number in new}
        return next((row.split()[0] for row in log.split("\n") if row.partition(" ")[2] in ours), None)

    if not run.pull_request:
        names = _names(title_of(run), branches)
        while (name := next(names)) in branches:
            if commit := await landed(branches[name]):
                return BranchPlan(name, branches[name], {}, commit)
        return BranchPlan(name, None, new)

    name = run.pull_request.branch
    tip = branches.get(name) or await origin.tip_to_extend(name)
    if commit := await landed(tip):
        return BranchPlan(name, tip, {}, commit)
    if not await _contains(workspaces, run.milestones[-1], tip):
        return None
    # One that was built before people pushed would undo their work.
    return BranchPlan(
        name, tip, {number: each for number, each in new.items() if await _contains(workspaces, each, tip)}
    )


async def commit_plan(origin: Origin, workspaces: Workspaces, policy: Policy, run: Run, plan: BranchPlan) -> str:
    """Makes the commits and returns the last. No ref points to it yet."""
    commit = plan.tip or run.milestones[-1].workspace.base
    who = {"NAME": policy.author_name, "EMAIL": policy.author_email, "DATE": f"{int(run.updated.timestamp())} +0000"}
    env = {f"GIT_{role}_{what}": value for role in ("AUTHOR", "COMMITTER") for what, value in who.items()}
    env |= configured({"gpg.format": "ssh", "gpg.ssh.program": "ssh-keygen", "i18n.commitEncoding": "UTF-8"})
    signing = [f"--gpg-sign={policy.signing_key.expanduser().absolute()}"] if policy.signing_key else []
    for number, milestone in plan.milestones.items():
        tree = await workspaces.tree(milestone.workspace)
        if (workspace := milestone.workspace).change:
            change = await pack_change(await workspaces.open(workspace), workspace.base, workspace.commit)
            await git(origin.path, "unpack-objects", "-q", stdin=change)
        if tree != await git_text(origin.path, "rev-parse", f"{commit}^{{tree}}"):
            words = message(policy, run, number).encode()
            commit = await git_text(origin.path, "commit-tree", tree, "-p", commit, *signing, stdin=words, env=env)
    return commit


def message(policy: Policy, run: Run, number: int) -> str:
    title = run.milestones[number - 1].title
    summary = run.writeup.summary if run.writeup and title is None else ""
    paragraph = markdown.harmless(clip(summary.strip().split("\n\n")[0], 1000))
    body = textwrap.fill(paragraph, 72, break_long_words=False, break_on_hyphens=False)
    trailers = f"{TRAILER}: {run.run}/{number}\n"
    if policy.sign_off:
        trailers += f"Signed-off-by: {policy.author_name} <{policy.author_email}>\n"
    return "\n\n".join(filter(None, [markdown.subject(title) if title else title_of(run), body, trailers]))


def _names(title: str, branches: dict[str, str]) -> Iterator[str]:
    words = re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower())
    slug = "-".join(textwrap.shorten(" ".join(words), 48, placeholder="").split()) or "change"
    # Git cannot keep both a branch `a` and a branch `a/b`.
    stem = f"rebut-{slug}" if "rebut" in branches else f"rebut/{slug}"
    for number in count(1):
        name = stem if number == 1 else f"{stem}-{number}"
        if not any(other.startswith(f"{name}/") for other in branches):
            yield name


async def _contains(workspaces: Workspaces, milestone: Milestone, commit: str) -> bool:
    history = await git_text(await workspaces.open(milestone.workspace), "rev-list", milestone.workspace.commit, "--")
    return commit in history.split()
