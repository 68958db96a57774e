import pytest

from rebut_orchestrator.debate.state import State, apply
from rebut_schemas.budget import Usage
from rebut_schemas.events import WorkFinished
from rebut_schemas.replies import Challenge
from rebut_schemas.results import Replied
from rebut_schemas.run import Work
from rebut_schemas.workspace import Workspace
from tests.support.deliveries import run_record

COMMIT = "b" * 40


@pytest.mark.parametrize(("executed", "kept"), [(True, [(True, COMMIT)]), (False, []), (None, [(False, COMMIT)])])
def test_attempts_are_kept_only_if_something_ran_or_the_first_release_stored_them(executed, kept):
    state = State(**dict(run_record(workspace=Workspace.model_construct(base="a" * 40, commit=COMMIT))))
    reply = Challenge(summary="It holds.", tried=["Zero"], objections=[])
    work = Work(id="1", service="specialist", kind="take-turn", role="security-analyst", side="challenger")
    outcome = Replied(reply=reply, model="mock", usage=Usage(), executed=executed)
    after = apply(state, WorkFinished(work=work, outcome=outcome, seconds=0))
    assert [(attempt.executed, attempt.commit) for attempt in after.attempts] == kept
