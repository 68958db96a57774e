import json

from rebut_cli.ci import annotations
from rebut_schemas.evidence import Evidence, Finding, TestFailure, UncoveredLines


def evidence(verdict="refuted", **facts):
    return Evidence(verdict=verdict, base="a" * 40, head="b" * 40, tree="c" * 40, **facts)


def test_untrusted_text_starts_no_command_and_sets_no_property():
    words = "a,line=9::b%0A\r\n::stop-commands::x\u2028##[error]c"
    found = evidence(reasons=[words], findings=[Finding(id=words, kind="k", path=words, line=3, detail=words)])
    data = "a,line=9::b%250A ::stop-commands::x ##\u200b[error]c"
    value = data.replace(":", "%3A").replace(",", "%2C")
    assert annotations.github(found).splitlines() == [
        f"::error title=Rebut%3A refuted::{data}",
        f"::error title={value},file={value},line=3::{data}",
    ]


def test_a_failure_is_noted_where_its_test_failed_and_github_gets_no_more_than_it_shows():
    trace = 'Traceback (most recent call last):\n  File "/workspace/t/a.py", line 7\n    check()\nOops: 3 is not 4'
    failures = [TestFailure(test="the test command", message="It exits 1.")]
    failures += [TestFailure(test=f"t/a.py::test_{number}", message=trace) for number in range(12)]
    found = evidence(failures=failures, uncovered_lines=[UncoveredLines(path="b.py", lines=[4, 5])])
    lines = annotations.github(found).splitlines()
    assert lines[1:3] == [
        "::error title=the test command::It exits 1.",
        "::error title=t/a.py%3A%3Atest_0,file=t/a.py,line=7::Oops: 3 is not 4",
    ]
    assert lines[10:] == ["::warning title=Not covered,file=b.py,line=4::No test ran these changed lines: 4-5."]

    entries = json.loads(annotations.gitlab(found))
    assert len({entry["fingerprint"] for entry in entries}) == 15
    assert (entries[2]["severity"], entries[2]["location"]) == ("major", {"path": "t/a.py", "lines": {"begin": 7}})


def test_a_good_verdict_is_no_fault():
    assert annotations.github(evidence("proven")).startswith("::notice title=Rebut%3A proven::")
    assert json.loads(annotations.gitlab(evidence("proven"))) == []
