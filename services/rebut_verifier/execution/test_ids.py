"""Which test is which, when ids shift between commits or differ from run to run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from rebut_repo.languages.registry import language_of, words
from rebut_repo.project import TestResult
from rebut_schemas.evidence import Outcome
from rebut_shared.masking import MASK, Masker, as_seen

Results = dict[str, TestResult]
ROW = re.compile("|".join(words("row")), re.DOTALL)
PACKAGE_TEST = re.compile(f"::({'|'.join(words('package_tests'))})$")


def stem(test: str) -> str:
    """The id without its row: parameters, a subtest, or the number that tells duplicates apart."""
    test = re.sub(r" #\d+$", "", test)
    row = ROW.match(test)
    return next(filter(None, row.groups())) if row else test


def parts(test: str) -> list[str]:
    return re.split(r"::| > ", test)


def leaf(test: str) -> str:
    """The name that the test has in its file."""
    return parts(stem(test))[-1]


def family(test: str) -> str:
    """What all the rows of a test share. A title in prose carries its row's numbers inside it."""
    file, _, title = stem(test).rpartition("::")
    return f"{file}::" + (re.sub(r"[0-9a-f.-]*\d[0-9a-f.-]*", "#", title) if " " in title else title)


def home_of(path: str) -> str:
    """What the ids of a file's tests start with: the file or, in some languages, its folder."""
    return (posixpath.dirname(path) or ".") if language_of(path).package_tests else path


def grouped(tests: Iterable[str], key: Callable[[str], str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for test in tests:
        groups[key(test)].append(test)
    return groups


def inline_name(test: str) -> str:
    """What stays of a test's id when its source moves. Only a test inside a source file moves with it."""
    return leaf(test) if language_of(parts(test)[0]).outline else test


def aligned(results: Results, reference: Results) -> Results:
    """Two runs of the same test files hold the same tests, so ids that only one of them has are paired in order."""
    for key in (family, lambda test: parts(test)[0], inline_name):
        ours, theirs = (
            grouped((test for test in one if test not in other and one[test].outcome != "unloadable"), key)
            for one, other in ((results, reference), (reference, results))
        )
        names = {
            test: name
            for group, tests in ours.items()
            if key is family or len(tests) == len(theirs[group])
            for test, name in zip(tests, theirs[group], strict=False)
        }
        results = {
            names.get(test, test): replace(result, id=names[test]) if test in names else result
            for test, result in results.items()
        }
    return results


def culprit(results: Results, test: str) -> TestResult | None:
    """The test's own result or, if it has none, that of the file or class that could not be loaded."""
    if test in results:
        return results[test]
    owners = [test[: end.start()] for end in re.finditer("::", test)]
    if (rows := results.get(stem(test))) and rows.outcome == "unloadable":
        return rows
    if PACKAGE_TEST.search(test):
        # A package that does not build is reported by its files.
        owners += [name for name in results if "::" not in name and home_of(name) == owners[0]]
    elif owners:
        # So is a package of tests that cannot be imported.
        file = PurePosixPath(owners[0])
        packages = (f"{folder}/{stem}{file.suffix}" for folder in file.parents for stem in words("package_files"))
        owners += [name for name in packages if name in results and results[name].outcome == "unloadable"]
    return next((results[name] for name in owners if name in results and results[name].outcome != "passed"), None)


def outcome(results: Results, test: str) -> Outcome:
    result = culprit(results, test)
    if result is None:
        return "absent"
    return result.outcome if result.id == test or result.outcome == "skipped" else "unloadable"


def is_declared(test: str, globs: Iterable[str]) -> bool:
    """Brackets in a glob stand for themselves, because ids are full of them."""
    spellings = (test, stem(test), leaf(test))
    plain = (glob.removeprefix("./").replace("[", "[[]") for glob in globs)
    return any(fnmatchcase(as_seen(spelling, glob), glob) for glob in plain for spelling in spellings)


def named(target: str, tests: Iterable[str]) -> list[str]:
    """The tests that a person would mean by a name, which may come with its class, suite or file."""

    def fits(test: str, wanted: list[str]) -> bool:
        row = test.removeprefix(stem(test))
        *owners, name = parts(stem(test))
        remaining = iter(owners)
        return wanted[-1] in (name, name + row) and all(
            any(re.search(rf"(^|/){re.escape(part)}(\.\w+)?($|/)", owner) for owner in remaining)
            for part in wanted[:-1]
        )

    masker, target = Masker() if MASK in target else None, target.strip().removeprefix("./")
    seen = {test: masker.mask(test) if masker else test for test in tests}
    exact = [test for test, shown in seen.items() if target in (shown, stem(shown))]
    file, _, rest = target.partition("::")
    in_package = rest if rest and home_of(file) != file else target
    spellings = (parts(in_package), target.split("."), target.split(".")[-2:])
    return exact or next(
        filter(None, ([test for test in seen if fits(seen[test], wanted)] for wanted in spellings)), []
    )
