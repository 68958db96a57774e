"""Getting ready: the snapshot, and a recipe under which the base's tests run."""

from rebut_orchestrator.debate.asks import Ask, turn
from rebut_orchestrator.debate.policy import routing
from rebut_orchestrator.debate.state import State
from rebut_orchestrator.debate.step import PendingStep, StageRule
from rebut_orchestrator.debate.transitions import Stage
from rebut_schemas import work
from rebut_schemas.replies import RecipeDraft
from rebut_schemas.results import RecipeFailed
from rebut_schemas.run import Stop
from rebut_shared import repair
from rebut_shared.images import shown_in


def after_snapshot(step: PendingStep) -> Stage:
    state = step.state
    if state.mode == "review" and state.commit == state.base:
        reason = f"{state.source.head} has no commit that its base lacks, so there is nothing to review."
        next_step = "Commit the change, or give an earlier --base."
        step.end("failed", Stop(kind="could-not-start", reason=reason, next_step=next_step))
        return Stage.SNAPSHOT
    return Stage.BASELINE


def ask_for_baseline(state: State) -> list[Ask]:
    if state.recipe_failures:
        return [Ask(work.RunBaseline)]
    text = state.issue.text
    has_context = state.links or state.attachments or state.issue.images or "://" in text or shown_in(text) or not text
    return [Ask(work.RunBaseline), Ask(work.ListSeats), *([Ask(work.ResolveReferences)] if has_context else [])]


def after_baseline(step: PendingStep) -> Stage:
    if isinstance(step.state.outcomes["run-baseline"], RecipeFailed):
        if len(step.state.recipe_failures) <= repair.TRIES:
            return Stage.REPAIR_RECIPE
        give_up(step, f"That was the last of {repair.TRIES} model-written recipes.")
        return Stage.BASELINE
    if step.state.mode == "review":
        routing.route(step, "complex", "A review hears every Challenger.")
        return Stage.VERIFY
    return Stage.DRAFT_SPEC


def after_repair(step: PendingStep) -> Stage:
    if not (reply := step.reply(RecipeDraft)).recipe.strip():
        give_up(step, f"The {repair.ROLE} found no recipe: {reply.summary}")
    return Stage.BASELINE


def give_up(step: PendingStep, why: str) -> None:
    last = step.state.recipe_failures[-1]
    step.end("failed", Stop(kind="could-not-start", reason=f"{last.cause.rstrip()}\n{why}", next_step=last.next_step))


RULES = {
    Stage.SNAPSHOT: StageRule("spec", lambda _: [Ask(work.TakeSnapshot)], after_snapshot),
    Stage.BASELINE: StageRule("spec", ask_for_baseline, after_baseline),
    Stage.REPAIR_RECIPE: StageRule("spec", lambda _: [turn(repair.ROLE, "repair-recipe")], after_repair),
}
