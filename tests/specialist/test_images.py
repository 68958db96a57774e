import base64

import pytest

from rebut_schemas.issue import Reference
from tests.support.models import HttpError
from tests.support.pictures import PNG
from tests.support.rules import images

REPLY = {"summary": "Clear.", "questions": [], "tried": [], "objections": []}


async def turn(stage, role="ambiguity-reviewer", task="question-spec"):
    image = Reference(id="ref-1", kind="image", title="shot.png", content=await stage.workspaces.blobs.put(PNG))
    return await stage.turn(role, task, references=[image])


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
async def test_each_api_sends_an_image_to_a_spec_role(stage, api):
    stage.settings |= {"model": "anthropic:mock"} if api == "messages" else {"endpoints": {"openai": {"api": api}}}
    stage.says(REPLY)
    outcome = await turn(stage)

    [asked] = stage.asked
    assert (asked.api, outcome.saw_images) == (api, True)
    assert list(images(asked)) == [("image/png", base64.b64encode(PNG).decode())]


@pytest.mark.parametrize("refusal", [HttpError(500, "image input is not supported"), HttpError(400, "Not a string.")])
async def test_a_server_that_refuses_images_is_asked_again_without_them(stage, refusal):
    stage.server.script = lambda asked: refusal if any(images(asked)) else REPLY
    outcome = await turn(stage)
    assert (outcome.type, outcome.saw_images, len(stage.asked), outcome.usage.calls) == ("replied", False, 2, 1)


async def test_later_phases_do_not_pay_for_images(stage):
    stage.says(REPLY)
    await turn(stage, "security-analyst", "challenge-code")
    assert not any(images(stage.asked[0]))
