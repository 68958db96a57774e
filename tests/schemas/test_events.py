import pytest
from pydantic import ValidationError

from rebut_schemas.events import CloudEvent, Routed, Step, UnknownEvent

TIME = "2030-01-01T00:00:00Z"
LATER = {"type": "role-rested", "role": "juror"}


def published(data):
    names = {"id": "r.1", "source": "/rebut/runs/r", "type": f"rebut.{data['type']}", "run": "r", "phase": "spec"}
    return CloudEvent.model_validate(names | {"time": TIME, "schemaversion": 1, "sequence": 1, "data": data})


@pytest.mark.parametrize("data", [LATER, {"type": "routed", "complexity": "epic", "reason": ""}])
def test_a_reader_takes_an_event_of_a_later_release_and_can_pass_it_on_whole(data):
    event = published(data)

    assert isinstance(event.data, UnknownEvent)
    assert event.model_dump()["data"] == data


def test_an_event_of_a_known_type_is_still_checked():
    assert isinstance(published({"type": "routed", "complexity": "simple", "reason": ""}).data, Routed)
    with pytest.raises(ValidationError):
        published({"type": "routed"})


def test_a_stored_step_refuses_an_event_that_it_does_not_know():
    with pytest.raises(ValidationError):
        Step.model_validate({"run": "r", "sequence": 1, "input": "i", "time": TIME, "events": [LATER]})
