"""Tests inside source files: how they are found, moved and guarded."""

import pytest

from rebut_repo.project import inline_tests

PATH = "src/lib.rs"
OLD = b"""\
//! Sums.
use std::fmt;

/// Halves.
///
/// ```
/// assert_eq!(app::half(8), 4);
/// ```
/// ```text
/// no test
/// ```
pub fn half(n: i32) -> i32 { n / 2 }

mod inner {
    fn one() -> i32 { 1 }
    #[test]
    fn is_one() { assert_eq!(one(), 1); }
}

#[cfg(not(test))]
const BRACE: &str = "#[cfg(test)] mod fake { }";

// The tests.
#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn halves() { assert_eq!(super::half(8), 4, "}"); }
}
"""
EXAMPLE = b"/// ```\n/// app::twice(1);\n/// ```\n"
TWICE = b"pub fn twice(n: i32) -> i32 { n * 2 }\n"


def found(content):
    return [b" ".join(text.split()[:3]) for text in inline_tests.texts(PATH, content).values()]


@pytest.mark.parametrize(
    "content", [OLD, OLD.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + OLD], ids=["LF", "CRLF", "BOM"]
)
def test_a_file_falls_into_source_and_tests(content):
    assert found(content) == [b"/// ``` ///", b"#[test] fn is_one()", b"// The tests."]
    source, tests = inline_tests.source_of(PATH, content), inline_tests.tests_of(PATH, content)
    assert bytes(max(pair, key=lambda byte: byte != ord(" ")) for pair in zip(source, tests, strict=True)) == content
    assert b"assert" not in source
    assert b"BRACE" not in tests
    assert inline_tests.graft(PATH, content, content) == content


def test_tests_move_between_versions_and_source_stays():
    new = OLD.replace(b"n / 2", b"n / 4").replace(b", 4", b", 2").replace(b"one(), 1", b"one(), 7") + EXAMPLE + TWICE
    red, hold = inline_tests.graft(PATH, OLD, new), inline_tests.graft(PATH, new, OLD)
    assert not inline_tests.changes_source(PATH, OLD, red)
    assert not inline_tests.changes_source(PATH, new, hold)
    assert not inline_tests.changes_tests(PATH, OLD, hold)
    assert list(inline_tests.texts(PATH, red).values()) == list(inline_tests.texts(PATH, new).values())[:-1]
    assert red.index(b"mod inner") < red.index(b"one(), 7") < red.index(b"#[cfg(not")


def test_tests_that_move_to_another_file_go_with_their_source():
    moved = inline_tests.moved_tests({PATH: OLD}, {"src/half.rs": OLD})
    assert inline_tests.graft("src/half.rs", OLD, None, moved) == OLD
    assert not inline_tests.rewrites_tests(PATH, OLD, None, moved)
    assert found(inline_tests.graft("src/half.rs", OLD, None)) == []


@pytest.mark.parametrize(
    ("new", "changes_source", "rewrites_tests"),
    [
        (OLD.replace(b"n / 2", b"n >> 1").replace(b"Halves.", b"Divides."), True, False),
        (OLD + EXAMPLE + TWICE, True, False),
        (OLD[: OLD.index(b"/// Halves")] + OLD[OLD.index(b"mod inner") :], True, False),
        (OLD.replace(b"app::half(8), 4", b"4, 4"), False, True),
        (OLD.replace(b"    #[test]\n    fn halves", b"    #[test] #[ignore]\n    fn halves"), False, True),
        (OLD.replace(b"#[cfg(all(", b"#[cfg(any())]\n#[cfg(all("), False, True),
        (OLD + b"\n#[cfg(test)]\nmod more;\n", False, True),
        (None, True, True),
    ],
)
def test_each_role_has_its_own_part_of_a_file(new, changes_source, rewrites_tests):
    assert inline_tests.changes_source(PATH, OLD, new) == changes_source
    assert inline_tests.rewrites_tests(PATH, OLD, new, ()) == rewrites_tests
