"""JUnit XML in the dialects of real tools, and reports that cannot be read."""

from pathlib import Path

import pytest

from rebut_repo.languages.base import Job
from rebut_repo.languages.junit import JUnit
from rebut_repo.project.report import read_report
from tests.support.repos import write_files

JOB = Job("", ".", {"a.rb"}, str, *[Path("/workspace")] * 4)


@pytest.fixture
def read(tmp_path):
    def read(content):
        write_files(tmp_path, content if isinstance(content, dict) else {"report": content})
        return read_report(tmp_path / "report", lambda report: JUnit().read(report, JOB))

    return read


def suite(inside, attributes=""):
    return f'<testsuite name="S" {attributes}>{inside}</testsuite>'


def case(attributes="", inside="", name="x"):
    return f'<testcase classname="A" name="{name}" {attributes}>{inside}</testcase>'


@pytest.mark.parametrize(
    ("attributes", "inside", "outcome", "words"),
    [
        ('status="run" result="completed"', "", "passed", ""),
        ("", '<flakyFailure message="once"/>', "passed", ""),
        ('status="fail"', "<system-out>wrong sum</system-out>", "failed", "wrong sum"),
        ('status="FAILED"', "", "failed", ""),
        ('status="passed"', "<error/>", "failed", ""),
        ("", '<failure message="one"/><failure><![CDATA[two]]></failure>', "failed", "one\ntwo"),
        ("", "<failure>\x1b[31mred&#x1B;&#27;&#10;line</failure>", "failed", "red\nline"),
        ('status="notrun" result="suppressed"', "", "skipped", "notrun"),
        ('status="run" result="skipped"', "", "skipped", "skipped"),
        ('status="untested"', "", "skipped", "untested"),
        ("", "<skipped>needs a GPU</skipped>", "skipped", "needs a GPU"),
        ("", '<skipped message="collection skipped">no numpy</skipped>', "skipped", "no numpy"),
    ],
)
def test_the_outcome_of_a_case(read, attributes, inside, outcome, words):
    results, _ = read(suite(case(attributes, inside)))
    assert [(test, result.outcome) for test, result in results.items()] == [("A::x", outcome)]
    assert words in results["A::x"].message


@pytest.mark.parametrize(
    ("report", "test", "outcome", "words"),
    [
        (suite('<error message="no module"/>'), "S", "unloadable", "no module"),
        (suite(case() + "<failure>after all</failure>"), "S", "failed", "after all"),
        (suite("<system-err>no class</system-err>", 'errors="1"'), "S", "unloadable", "no class"),
        (f'<testsuites failures="10">{suite(case())}</testsuites>', "the test suite", "failed", "counts a failure"),
    ],
)
def test_a_suite_that_fails_outside_its_tests_is_a_result(read, report, test, outcome, words):
    result = read(report)[0][test]
    assert result.outcome == outcome
    assert words in result.message


def test_namespaces_nested_suites_and_duplicate_names(read):
    inner = '<j:testsuite name="in" failures="1"><j:testcase name="x"/><j:testcase name="x #2"/>'
    inner += '<j:testcase name="x"><j:failure/></j:testcase></j:testsuite>'
    results, _ = read(suite(inner, 'xmlns="urn:a" xmlns:j="urn:j" file="a.rb" failures="1" errors="0"'))
    outcomes = {test: result.outcome for test, result in results.items()}
    assert outcomes == {"S::in::x": "passed", "S::in::x #2": "passed", "S::in::x #3": "failed"}
    assert {result.file for result in results.values()} == {"a.rb"}


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("UTF-8", "utf-8-sig", "größe"),
        ("UTF-16", "utf-16", "größe"),
        ("utf-16", "utf-8", "größe"),
        ("windows-1252", "cp1252", "5 €"),
        ("Shift_JIS", "shift_jis", "合計"),
    ],
)
def test_encodings(read, declared, encoding, name):
    report = f'\n<?xml version="1.0" encoding="{declared}"?>\r\n{suite(case(name=name))}'
    assert list(read(report.encode(encoding))[0]) == [f"A::{name}"]


def test_a_folder_is_read_whole_or_not_at_all(read):
    files = {"report/TEST-a.xml": suite(case()), "report/more/b.xml": suite(case(name="y")), "report/a.txt": "text"}
    assert list(read(files | {"report/failsafe-summary.xml": "<failsafe-summary/>"})[0]) == ["A::x", "A::y"]
    results, problem = read({"report/c.xml": suite(case())[:-5]})
    assert not results
    assert "c.xml cannot be read: it is cut short" in problem


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({}, "wrote no report"),
        ({"report/a.txt": ""}, "wrote no report"),
        ("", "is empty"),
        (suite(case())[:-5], "cut short"),
        ("<html/>", "<html>, and no <testsuite>"),
        ('<?xml version="1.0" encoding="runes"?><testsuite/>', "runes"),
        pytest.param("<testsuite>" * 5000 + "</testsuite>" * 5000, "recursion", id="deep"),
    ],
)
def test_a_report_that_cannot_be_read_says_why(read, content, words):
    results, problem = read(content)
    assert not results
    assert words in problem


def test_a_readers_own_bug_is_not_taken_for_a_bad_report(tmp_path):
    write_files(tmp_path, {"report": "text"})
    with pytest.raises(AttributeError):
        read_report(tmp_path / "report", lambda report: report.results)
