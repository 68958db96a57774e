"""The end of a run: safeguards, then the branch, then the pull request. Each step can be repeated."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from unidiff.patch import PatchSet

from rebut_delivery import rewritten
from rebut_delivery.branch import BranchPlan, commit_plan, message, plan_branch, title_of
from rebut_delivery.hazards import find_hazards
from rebut_delivery.leaks import Leaks
from rebut_delivery.origin import Origin, Overtaken, open_origin
from rebut_delivery.settings import DeliverySettings
from rebut_delivery.text import pull_request_text
from rebut_repo.git import git, git_text
from rebut_repo.project import read_config
from rebut_repo.workspaces import Workspaces
from rebut_schemas.evidence import DELIVERABLE, Evidence
from rebut_schemas.results import BranchMoved, Delivered, DeliveryHeld, HistoryPacked
from rebut_schemas.run import Hazard, PullRequest, Run
from rebut_schemas.workspace import Workspace
from rebut_shared.errors import Outage, RebutError

TRIES = 5
# With git's usual prefixes, unidiff cannot split the header of a path such as `plan b/notes.md`.
DIFF_OPTIONS = ("-r", "--text", "--unified=0", "--src-prefix=a://", "--dst-prefix=b://")


@dataclass
class Deliverer:
    settings: DeliverySettings
    workspaces: Workspaces
    is_cancelled: Callable[[str], Awaitable[bool]]

    async def deliver(self, run: Run, history: HistoryPacked | None = None) -> Delivered | DeliveryHeld | BranchMoved:
        evidence = await self._checked_evidence(run)
        async with open_origin(self.settings, run.source) as origin:
            for _ in range(TRIES):
                with suppress(Overtaken):
                    return await self._try(origin, run, evidence, history)
        raise Outage("Others kept writing to the run's branch.", "Resume the run.")

    async def _checked_evidence(self, run: Run) -> Evidence:
        """The run's evidence, if it allows delivery. What holds a forge's token does not trust the orchestrator."""
        evidence, workspace = run.evidence, run.milestones[-1].workspace if run.milestones else None
        if run.mode != "change":
            problem = "a review changes nothing"
        elif not evidence or not workspace or evidence.verdict not in DELIVERABLE:
            problem = f"the change is {evidence.verdict if evidence and workspace else 'unproven'}"
        elif (evidence.base, evidence.tree) != (workspace.base, await self.workspaces.tree(workspace)):
            problem = "the evidence is for other files than those to be pushed"
        elif evidence.tree == await self.workspaces.tree(workspace, workspace.base):
            problem = "the change is empty"
        else:
            return evidence
        raise RebutError(f"Nothing was delivered, because {problem}.", f"See `rebut show {run.run}`.")

    async def _try(
        self, origin: Origin, run: Run, evidence: Evidence, history: HistoryPacked | None
    ) -> Delivered | DeliveryHeld | BranchMoved:
        await origin.refresh()
        await rewritten.bring_back(origin, self.workspaces, run, history)
        if origin.forge:
            from rebut_delivery import pulls

            earlier = await pulls.earlier_pull(self.settings, origin.forge, run.pull_request)
        if not (plan := await plan_branch(origin, self.workspaces, run, evidence.tree)):
            return BranchMoved()
        await self._block_secrets(run, plan, plan.tip or evidence.base)
        is_rewritten = not run.pull_request and not await origin.reaches(evidence.base, run.base_branch)
        hazards = await self._hazards(run, plan, plan.tip or evidence.base)
        hazards += [rewritten.hazard(run)] if is_rewritten and origin.forge and not plan.tip else []
        if hazards := [hazard for hazard in hazards if hazard.id not in run.approved_hazards]:
            return DeliveryHeld(hazards=hazards)

        commit = plan.landed or await commit_plan(origin, self.workspaces, self.settings.delivery, run, plan)
        evidence = evidence.model_copy(update={"head": commit})
        folder = self.settings.home.absolute() / "runs" / run.run
        files = [] if origin.forge else [folder / "pull-request.md", folder / "evidence.json"]
        template = await self._template(origin, run.milestones[-1].workspace)
        text = pull_request_text(run, evidence, template, self._folders(run))
        leaks = Leaks(self.settings.secrets())
        leaks.block("the pull request's text", text.replace("\\", ""))
        text = leaks.mask(text)  # a proof, a recipe or the project's own command may hold an address with a password
        documents = [text.encode(), leaks.mask_record(evidence).model_dump_json(indent=2).encode()]

        if await self.is_cancelled(run.run):
            raise RebutError("The run was cancelled.")
        if not plan.landed and commit != plan.tip:
            await self._push(origin, run, plan, commit, evidence)
        url = None
        if origin.forge:
            base = run.base_branch or await origin.default_branch()
            url = await pulls.propose(origin.forge, earlier, plan.branch, base, title_of(run), text, evidence)
        for file, document in zip(files, documents, strict=False):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(document)
        text_blob, evidence_blob = [await self.workspaces.blobs.put(document) for document in documents]
        return Delivered(
            pull_request=PullRequest(
                branch=plan.branch,
                commit=commit,
                title=title_of(run),
                text=text_blob,
                evidence=evidence_blob,
                url=url,
                files=[str(file) for file in files],
                milestones=len(run.milestones),
            ),
            warnings=[rewritten.warning(run, plan.branch)] if is_rewritten else [],
        )

    def _folders(self, run: Run) -> dict[str, str]:
        """This machine's folders, and what a pull request calls them."""
        named = {Path.home(): "~", self.settings.cache: "REBUT_CACHE", self.settings.home: "REBUT_HOME"}
        folders = {str(folder.absolute()): name for folder, name in named.items()}
        return folders | ({run.source.location: "."} if run.source.location.startswith("/") else {})

    async def _push(self, origin: Origin, run: Run, plan: BranchPlan, commit: str, evidence: Evidence) -> None:
        is_ours = plan.branch.startswith(("rebut/", "rebut-"))
        if not is_ours or plan.branch == run.base_branch or (origin.forge and plan.branch == await origin.current()):
            raise RebutError(f"Rebut only proposes changes, so it does not push to {plan.branch}.", "Start a new run.")
        if await git_text(origin.path, "rev-parse", f"{commit}^{{tree}}") != evidence.tree:
            raise RebutError("The commit to be pushed is not the one that was verified.", "Start a new run.")
        await origin.publish(plan.branch, commit, plan.tip)

    async def _block_secrets(self, run: Run, plan: BranchPlan, since: str) -> None:
        """Refuses a secret in any commit, since one that a later commit removes is still published."""
        leaks = Leaks(self.settings.secrets())
        if run.writeup:
            leaks.block("the pull request's text", f"{run.writeup.title} {run.writeup.summary}")
        for number, milestone in plan.milestones.items():
            leaks.block("a commit message", message(self.settings.delivery, run, number))
            repo = await self.workspaces.open(milestone.workspace)
            diff = await git(repo, "diff-tree", *DIFF_OPTIONS, since, milestone.workspace.commit)
            files = PatchSet(diff.decode(errors="replace"))
            removed = "".join(line.value for file in files for hunk in file for line in hunk if line.is_removed)
            for file in files:
                path = file.path.replace("b://", "", 1)
                added = "".join(line.value for hunk in file for line in hunk if line.is_added)
                leaks.block(path, f"{path}\n{added}", already_public=removed)

    async def _hazards(self, run: Run, plan: BranchPlan, since: str) -> list[Hazard]:
        config = await read_config(self.workspaces, run.milestones[-1].workspace)
        listed = {
            "the operator lists it": self.settings.delivery.protected_paths,
            "rebut.toml lists it": config.protected_paths,
        }
        found = {
            hazard.id: hazard
            for milestone in plan.milestones.values()
            for hazard in await find_hazards(self.workspaces, milestone.workspace, since, listed)
        }
        return list(found.values())

    async def _template(self, origin: Origin, workspace: Workspace) -> str:
        if not origin.forge:
            return ""
        paths = {path.lower(): path for path in await self.workspaces.files(workspace, workspace.base)}
        path = next((paths[name] for name in origin.forge.template_paths if name in paths), None)
        content = await self.workspaces.read(workspace, path, workspace.base) if path else None
        return (content or b"").decode("utf-8-sig", errors="replace")
