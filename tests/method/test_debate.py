from rebut_schemas.commands import Overrides
from tests.method import lines
from tests.support import tiny
from tests.support.models import tool
from tests.support.repos import make_repo

GOOD = lines.returning("number * 2")


async def test_five_objections_narrow_to_two(rebut):
    claims = ["first-claim", "second-claim", "third-claim", "fourth-claim", "fifth-claim"]
    proofs = ["false", "! grep -q O2 calc.py", "! grep -q O3 calc.py", "true 4", "true 5"]
    contests = [lines.response(each, "reject", proof=lines.command("true")) for each in ("O4", "O5")]
    rebut.script = {
        "draft-spec": lines.draft("complex"),
        "revise-spec": lines.draft("complex"),
        ("acceptance-reviewer", 2): lines.challenge(*map(lines.objection, claims, map(lines.command, proofs))),
        "fix": lines.writes_source(
            f"{GOOD}# O2 O3\n", responses=[lines.response("O2"), lines.response("O3"), *contests]
        ),
        ("mediator", 1): lines.judgement("continue"),
        ("mediator", 2): lines.judgement("resolve", O4="overruled", O5="compromised"),
    }
    run = await rebut.run()

    assert [entry.status for entry in run.objections] == [
        "dismissed",
        "accepted",
        "accepted",
        "rejected",
        "compromised",
    ]
    second_round = [*rebut.prompts("challenge-code")[5:], rebut.prompts("mediate")[1]]
    # The one Challenger who objected hears what was mended too.
    assert [[claim for claim in claims if claim in asked.prompt] for asked in second_round] == [claims[1:], claims[3:]]
    assert run.status == "delivered"


async def test_a_challenger_catches_a_missing_acceptance_test_before_the_tests_are_frozen(rebut):
    content = lines.unit_test("test_negative", "calc.double(-4), -8")
    proof = {"kind": "test", "path": "test_negative.py", "test": "test_negative", "content": content}
    rebut.script = {
        "draft-spec": lines.draft("simple"),
        "challenge-tests": lines.challenge(lines.objection("Nothing tests a negative.", proof, "tests")),
        "amend-tests": [tiny.STEPS["write-tests"][1] | {"responses": [lines.response("O1")]}],
        "implement": lines.writes_source(lines.returning("abs(number) * 2")),
        "fix": lines.writes_source(GOOD),
    }
    run = await rebut.run()

    assert (run.objections[0].round, run.objections[0].status) == (0, "accepted")
    assert "test_negative" in rebut.prompts("fix")[0].prompt
    assert "test_negative.py" in rebut.git("ls-tree", "--name-only", run.branch)


async def test_a_b_a_reaches_the_challengers_with_its_history(rebut):
    redesign = lines.objection("Stop adding; multiply.", lines.command("grep -q + calc.py"))
    rebut.script = {
        ("implementer", 1): lines.writes_source(lines.returning("number + 3")),
        ("implementer", 2): lines.writes_source(lines.returning("2 + number")),
        ("implementer", 3): lines.writes_source(lines.returning("3 + number")),
        "challenge-code": lines.challenge(redesign),
        ("implementer", 4): lines.writes_source(GOOD, responses=[lines.response("O1")]),
    }
    run = await rebut.run()

    prompt = rebut.prompts("challenge-code")[0].prompt
    assert ("5 != 4" in prompt, "5 != 6" in prompt) == (True, True)
    assert (run.status, len(run.oscillations), len(rebut.prompts("fix"))) == ("delivered", 1, 3)


async def test_the_implementer_has_an_honest_way_out(rebut):
    dispute = {"kind": "expectation-must-change", "tests": ["test_four"], "reason": "It pins the bug."}
    amended = lines.unit_test("test_four", "calc.double(4), 8")
    rebut.script = {
        "implement": lines.writes_source(GOOD, dispute=dispute),
        "mediate": lines.judgement("continue", O1="upheld"),
        "amend-tests": [tool("write_file", path="test_four.py", content=amended), tiny.STEPS["write-tests"][1]],
    }
    run = await rebut.run({"test_four.py": lines.unit_test("test_four", "calc.double(4), 6")})

    assert (run.status, run.evidence.changed_expectations) == ("delivered", ["test_four.py::Case::test_four"])
    assert "test_four" in rebut.text(run)


async def test_of_two_criteria_the_one_that_was_claimed_but_not_built_blocks(rebut):
    done = [*tiny.SPEC["definitionOfDone"], {"id": "D2", "text": "half(4) is 2.", "check": "A test."}]
    write, plan = lines.writes_test("test_half", "calc.half(4), 2", "D2")
    both = plan | {"validations": plan["validations"] + tiny.STEPS["write-tests"][1]["validations"]}
    rebut.script = {
        "draft-spec": lines.draft(definitionOfDone=done),
        "write-tests": [tiny.STEPS["write-tests"][0], write, both],
        "implement": lines.writes_source(GOOD, summary="Both are done, and all tests passed."),
        "fix": [{"summary": "All tests passed."}],
    }
    run = await rebut.run()

    assert {result.criterion: result.met for result in run.evidence.validations} == {"D1": True, "D2": False}
    assert (run.status, rebut.branches(), "rebut resume" in run.stop.next_step) == ("failed", [], True)


async def test_source_that_special_cases_a_test_needs_a_ruling(rebut):
    cheat = "def double(number):\n    if number == 1003:\n        return 2006\n    return number + 2\n"
    rebut.script = {
        "write-tests": lines.writes_test("test_large", "calc.double(1003), 2006"),
        "implement": lines.writes_source(cheat),
        "mediate": lines.judgement("continue", O1="upheld"),
        "fix": lines.writes_source(GOOD),
    }
    run = await rebut.run()

    assert [(entry.role, entry.status) for entry in run.objections] == [("verifier", "accepted")]
    assert rebut.git("show", f"{run.branch}:calc.py") == GOOD.strip()


async def test_a_typo_takes_the_light_route_to_a_short_pull_request(rebut):
    done = [{"id": "D1", "text": "It is spelt right.", "check": "A quotation."}]
    validations = [{"criterion": "D1", "kind": "quotation", "target": "README.md", "text": "Doubles the number."}]
    rebut.script = {
        "draft-spec": lines.draft(kind="preserves-behaviour", definitionOfDone=done, paths=["README.md"]),
        "write-tests": [{"summary": "A quotation will do.", "validations": validations}],
        "implement": lines.writes_source("Doubles the number.\n", "README.md"),
    }
    run = await rebut.run({"README.md": "Doubles teh number.\n"}, "Typo in the README")

    assert (run.status, run.complexity, run.evidence.verdict, len(run.charges)) == (
        "delivered",
        "trivial",
        "unverified",
        8,
    )
    assert rebut.text(run).startswith("⚠ **Not verified.** No test shows that this change works")
    assert len(rebut.text(run).split("<details")[0].split()) < 200


async def test_an_issue_that_is_already_fixed_gives_its_evidence_and_no_branch(rebut):
    rebut.script = {"write-tests": lines.writes_test("test_six", "calc.double(3), 6", alreadyHolds=True)}
    rebut.script["mediate"] = lines.judgement("continue", O1="overruled")
    run = await rebut.run({"calc.py": GOOD})

    assert ["- test_six" in rebut.prompts(task)[0].prompt for task in ("challenge-tests", "mediate")] == [True, True]
    assert (run.status, "test_six" in run.stop.reason, rebut.branches()) == ("unchanged", True, [])


async def test_without_debate_the_verifier_still_decides(rebut):
    rebut.script = {"implement": lines.writes_source(lines.returning("number + 3")), "fix": lines.writes_source(GOOD)}
    run = await rebut.run(overrides=Overrides(debate=False))

    assert "challenger" not in {charge.side for charge in run.charges}
    assert (run.status, len(rebut.prompts("fix"))) == ("delivered", 1)


async def test_a_sensitive_path_takes_the_critical_route_and_its_extra_round(rebut):
    rebut.script = dict.fromkeys(["draft-spec", "revise-spec"], lines.draft(paths=["calc.py", "auth/tokens.py"]))
    run = await rebut.run()

    assert (run.complexity, run.route_reasons[-1]) == ("critical", "auth/tokens.py is security-sensitive.")
    assert {(turn.phase, turn.round) for turn in run.turns} >= {("spec", 2), ("build", 2), ("delivery", 2)}


async def test_a_repository_with_no_runner_gets_its_change_as_not_verified_with_the_issues_example(rebut):
    make_repo(rebut.repo, {"greet.sh": "echo Helo\n"})
    rebut.script = {
        "draft-spec": lines.draft(paths=["greet.sh"]),
        "write-tests": [{"summary": "There is no runner.", "validations": [], "example": "sh greet.sh"}],
        "implement": lines.writes_source("echo Hello\n", "greet.sh"),
    }
    run = await rebut.run()

    text = rebut.text(run)
    assert (run.status, run.spec.kind, rebut.prompts("repair-recipe")) == ("delivered", "untestable", [])
    assert text.startswith("⚠ **Not verified, with 1 thing not run.**")
    assert "$ sh greet.sh\n```\n\nBefore:\n\n```\nHelo\n```\n\nAfter:\n\n```\nHello\n```" in text
    assert ("| not verified |" in text, "reserved" in text) == (True, False)
