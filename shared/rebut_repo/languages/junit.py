"""Any other language, and any runner that writes JUnit XML, in the dialects of real tools."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rebut_repo.languages.base import Job, Language, Outcome, Runner, TestResult

OTHER = Language(
    runners=[],
    suffixes=".rb .php .cs .c .cpp .h",
    test_files="*_spec.rb *_test.rb",
    test_support="*.golden *.snapshot",
    manifests="Gemfile Gemfile.lock composer.json composer.lock",
    settings=".rspec",
    litter=".DS_Store",
    programs="ruby php dotnet make cmake just cc git",
    discarded="~/.netrc",
)
SUITES = ("testsuites", "testsuite")
FAILURES = ("failure", "error")
PASSING = {"", "run", "pass", "passed", "success", "successful", "ok", "completed"}
FAILING = {"fail", "failed", "failure", "error", "errored", "broken", "timeout", "timedout"}
# Tools declare UTF-16 and then save UTF-8, so among the UTFs it is the bytes that decide.
DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf)([\w.-]+)""", re.IGNORECASE)
# XML forbids these, but tools copy them from a test's coloured output.
CONTROL = r"(?i)[\x00-\x08\x0b\x0c\x0e-\x1f]|&#0*(?:[0-8]|1[124-9]|2\d|3[01]);|&#x0*(?:[0-8bcef]|1[\da-f]);"


class NotAReport(ValueError):
    """A well-formed file of another kind. Tools leave such files in their folder of reports."""


class JUnitCase(NamedTuple):
    """A test or, if it has no name, the failure of the last of its suites as a whole."""

    suites: tuple[str, ...]
    group: str
    name: str
    file: str
    outcome: Outcome
    message: str


class JUnit(Runner):
    name = "JUnit XML"

    def read(self, report: bytes, job: Job) -> Iterator[TestResult]:
        for case in read_cases(report):
            named = (job.locate(each) for each in (case.file, case.group, case.name, *case.suites) if each)
            file = next((path for path in named if path in job.paths), None)
            if not case.name:
                suite = "::".join(case.suites) or file or "the test suite"
                yield TestResult(suite, suite.rpartition("::")[2], file, case.outcome, case.message)
            elif file and file == job.locate(case.name) and case.group in ("", "test"):
                # Node reports a file itself when it has no tests, or when its process fails.
                if case.outcome == "failed":
                    yield TestResult.of(file, "", "unloadable", case.message)
            else:
                # Node names every class "test", and tells its tests apart by their suites.
                parts = [*case.suites, case.name] if case.group in ("", "test") else [case.group, case.name]
                yield TestResult("::".join(parts), case.name, file, case.outcome, case.message)


def read_cases(report: bytes) -> Iterator[JUnitCase]:
    """Raises ValueError for what is not JUnit XML."""
    declared = DECLARED.match(report)
    try:
        text = report.decode(declared[1].decode() if declared else json.detect_encoding(report), "replace")
        root = ElementTree.fromstring(re.sub(CONTROL, "", text).lstrip())
    except (LookupError, ElementTree.ParseError) as error:
        raise ValueError(f"it is cut short, or is not XML ({error})") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if not any(element.tag in (*SUITES, "testcase") for element in root.iter()):
        raise NotAReport(f"it holds <{root.tag}>, and no <testsuite>")
    return walk(root, (), "")


def walk(element: Element, suites: tuple[str, ...], file: str) -> Iterator[JUnitCase]:
    file = element.get("file") or element.get("filepath") or file
    if element.tag == "testcase":
        if name := element.get("name"):  # pytest leaves a nameless one for the test that it was stopped in
            yield JUnitCase(suites, element.get("classname", ""), name, file, *outcome_of(element))
        return
    if element.tag == "testsuite" and element.get("name"):
        suites = (*suites, element.attrib["name"])
    cases = [case for child in element for case in walk(child, suites, file)]
    yield from cases
    if element.tag in SUITES and (error := suite_error(element, cases)):
        yield JUnitCase(suites, "", "", file, "failed" if cases else "unloadable", error)


def outcome_of(case: Element) -> tuple[Outcome, str]:
    """A status that is not known to mean passed or failed is taken for a test that did not run."""
    statuses = {case.get(key, "").lower() for key in ("status", "result")} - PASSING
    if failure := told_by(case, *FAILURES):
        return "failed", failure
    if statuses & FAILING:
        return "failed", told_by(case, "system-err", "system-out")
    if skip := told_by(case, "skipped"):
        return "skipped", skip
    return ("skipped", f"Its status is {' and '.join(sorted(statuses))}.") if statuses else ("passed", "")


def suite_error(suite: Element, cases: list[JUnitCase]) -> str:
    """Why the suite failed outside its tests, as in a hook or while loading. Some tools only count such a failure."""
    if error := told_by(suite, *FAILURES):
        return error
    is_counted = any(suite.get(key, "").strip("0") for key in ("errors", "failures"))
    is_explained = any(case.outcome in ("failed", "unloadable") for case in cases) or any(
        element.tag in ("flakyFailure", "flakyError") for element in suite.iter()
    )
    if is_counted and not is_explained:
        return told_by(suite, "system-err") or "The suite counts a failure that none of its tests shows."
    return ""


def told_by(element: Element, *tags: str) -> str:
    """What the children with those tags say. It is empty only if there is no such child."""
    texts = []
    for child in element:
        if child.tag in tags:
            summary, detail = child.get("message", ""), "".join(child.itertext()).strip()
            text = detail if detail.startswith(summary) else f"{summary}\n{detail}".strip()
            texts.append(text or f"<{child.tag}>, with no reason given.")
    return "\n".join(texts)
