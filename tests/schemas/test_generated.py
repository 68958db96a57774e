import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, ValidationError

from schemas import generate

# The one example turn in "Let AI agents debate: Redesigning the development process with multi-agent collaboration"
# (LY Corporation, 2026), the article that describes the method. It is quoted unchanged.
ARTICLE_TURN = json.loads(Path(__file__).with_name("article-turn.json").read_text())


def published(name):
    return json.loads((generate.FOLDER / "json" / f"{name}.json").read_text())


def test_the_published_schemas_are_not_stale():
    files = generate.files()
    assert [path.name for path, text in files.items() if path.read_text() != text] == [], "Run `make schemas`."
    assert set((generate.FOLDER / "json").iterdir()) <= set(files)


def test_the_articles_turn_is_valid():
    Draft202012Validator.check_schema(published("turn"))
    Draft202012Validator(published("turn")).validate(ARTICLE_TURN)


@pytest.mark.parametrize("fault", [{"status": "fine"}, {"payload": {"questions": [{"id": "Q1"}]}}, {"summary": None}])
def test_a_broken_turn_is_not(fault):
    with pytest.raises(ValidationError):
        Draft202012Validator(published("turn")).validate(ARTICLE_TURN | fault)


def test_a_field_from_a_later_release_is_allowed():
    Draft202012Validator(published("turn")).validate(ARTICLE_TURN | {"later": 1})


def test_a_message_must_say_what_it_is():
    cancel = Draft202012Validator(published("messages") | {"$ref": "#/$defs/CancelRun"})
    assert cancel.is_valid({"type": "cancel-run", "run": "a"})
    assert not cancel.is_valid({"run": "a"})
