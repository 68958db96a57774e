"""What the terminal shows, without a run behind it."""

from rich.text import Text

from rebut_cli.terminal import report
from rebut_cli.terminal.live import LiveView
from rebut_cli.terminal.narration import narrate
from rebut_cli.terminal.output import Hanging, Verbatim, console, show
from rebut_schemas.events import GuidanceGiven
from rebut_schemas.run import Guidance
from rebut_schemas.spec import Spec
from tests.gateway.records import record, waiting
from tests.support.deliveries import evidence, objection
from tests.support.tiny import SPEC


def printed(capsys, *shapes, width=40):
    out = console()
    out.width = width
    show(out, *shapes)
    return capsys.readouterr().out


def test_words_wrap_beside_their_label_and_commands_stay_whole(capsys):
    label, command = Text("Next "), f"git -C /{'long/' * 10} diff a b"
    shapes = (
        Hanging(label, "Nothing of the run is lost. `rebut resume 0123456789ab` goes on."),
        Hanging(label, Verbatim(command)),
    )
    assert printed(capsys, *shapes).splitlines() == [
        "Next Nothing of the run is lost.",
        "     `rebut resume 0123456789ab` goes",
        "     on.",
        f"Next {command}",
    ]


def test_an_unknown_price_is_warned_of_once(capsys):
    view = LiveView(console())
    view.update(record(status="running", usage={"dollars": 0.5}), [])
    assert not capsys.readouterr().out
    for _ in range(2):
        view.update(record(status="running", usage={"calls": 1, "dollars": None}), [])
    assert capsys.readouterr().out.count("cost is unknown") == 1


def test_an_answer_is_told_without_its_questions():
    guidance = Guidance(author="user", kind="answer", text="Question: May it?\nQuestion: When?\nYes, now.")
    assert [remark.words for remark in narrate(GuidanceGiven(guidance=guidance))] == ["Yes, now."]


def test_a_spec_to_approve_shows_what_it_would_let_through(capsys):
    spec = Spec.model_validate(SPEC | {"kind": "preserves-behaviour", "expectedChanges": ["*test_two"]})
    run = waiting("spec-approval").model_copy(update={"specs": [spec]})
    words = printed(capsys, *report.ending(run))
    assert all(part in words for part in ("Check: A test.", "*test_two", "preserves behaviour, calc.py"))


def test_a_review_tells_what_was_cited_and_what_could_not_be_run(capsys):
    run = record(
        mode="review",
        status="unchanged",
        stop={"kind": "reviewed", "reason": ""},
        objections=[objection("admitted", "quotation"), objection("contested", reproduced=False, ran=False)],
        evidence=evidence(not_run=[{"what": "lint", "why": "It timed out."}]),
    )
    words = printed(capsys, *report.ending(run), width=120)
    for part in ("0 objections reproduced, 1 cited, 1 not run", "could not be run", "lint. It timed out."):
        assert part in words
