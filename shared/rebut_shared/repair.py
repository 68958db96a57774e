"""What the role that repairs a recipe is given, in a run and in `rebut init`: the base, and what failed on it."""

from collections.abc import Sequence

from rebut_schemas.issue import Issue
from rebut_schemas.results import RecipeFailed
from rebut_schemas.work import Brief
from rebut_schemas.workspace import Workspace

ROLE = "build-engineer"
TRIES = 3
NO_SETUP = 'setup = ""'


def assignment(workspace: Workspace, failures: Sequence[RecipeFailed]) -> dict[str, Workspace | Brief]:
    """The turn's `workspace` and `brief`. Where set-up fails, the role gets none, so that it can still run commands."""
    recipe = workspace.recipe if failures[-1].sets_up else NO_SETUP
    problems = [f"{failure.tried or '(no commands)'}\n=> {failure.cause}" for failure in failures]
    return {
        "workspace": workspace.model_copy(update={"commit": workspace.base, "change": None, "recipe": recipe}),
        "brief": Brief(phase="spec", round=0, issue=Issue(title="", text=""), problems=problems),
    }
