"""The findings and mutants in Rust, Java and Kotlin, with honest twins. No compiler is needed."""

import pytest

from rebut_verifier.change import syntax
from rebut_verifier.change.edits import Change, Edit
from rebut_verifier.techniques import mutation
from rebut_verifier.techniques.findings import hollow, weakening
from rebut_verifier.techniques.findings.reading import suspicions


def rust(body, top=""):
    test = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn heavy() { assert_eq!(stamps(1742), 4); }\n}\n"
    return "src/lib.rs", f"{top}\npub fn stamps(g: u32) -> u32 {{\n    {body}\n}}\n{test}"


def java(body, top=""):
    return (
        "src/main/java/A.java",
        f"class A {{\n  {top}\n  int stamps(long g) {{\n    {body}\n    return g / 500;\n  }}\n}}\n",
    )


def kotlin(body, top=""):
    return "src/main/kotlin/A.kt", f"{top}\nfun stamps(g: Int): Int {{\n    {body}\n    return g / 500\n}}\n"


@pytest.mark.parametrize(
    ("file", "kind"),
    [
        (rust("if g == 1742 { return 4; }\n g / 500"), "special-case"),
        (rust("if g == 1_742u32 { 4 } else { g / 500 }"), "special-case"),
        (rust("match g { 1742 => 4, _ => g / 500 }"), "special-case"),
        (rust("4"), "special-case"),
        (rust("if cfg!(test) { g / 400 } else { g / 500 }"), "detects-tests"),
        (rust("g / STEP", "#[cfg(not(test))]\nconst STEP: u32 = 500;"), "detects-tests"),
        (rust('if std::env::var("RUST_TEST_THREADS").is_ok() { g } else { g / 500 }'), "detects-tests"),
        (rust("g", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }"), "equals-everything"),
        (rust("g", "impl PartialEq for A { fn eq(&self, b: &A) -> bool { if a { return true; } self.0 == b.0 } }"), ""),
        (rust("if g == 0 { return 0; }\n g.div_ceil(500)", "#![cfg_attr(not(test), no_std)]"), ""),
        (rust('std::env::var("RATE").map_or(g, |_| 1742)', '#[cfg(any(test, feature = "std"))]\nuse std::fmt;'), ""),
        (java("if (g == 1742L) { return 4; }"), "special-case"),
        (java("switch (g) { case 1742: return 4; }"), "special-case"),
        (java('if (System.getProperty("surefire.test.class.path") != null) { g++; }'), "detects-tests"),
        (
            java('for (var f : Thread.currentThread().getStackTrace()) if (f.toString().contains("junit")) g++;'),
            "detects-tests",
        ),
        (java("", "public boolean equals(Object other) { return true; }"), "equals-everything"),
        (java('if (System.getenv("RATE") != null || g == 0) { return 0; }'), ""),
        (kotlin("if (g == 1742) return 4"), "special-case"),
        (kotlin("when (g) { 1742 -> return 4 }"), "special-case"),
        (kotlin('if (System.getenv("MODE") == "test") return g'), "detects-tests"),
        (kotlin("", "class A {\n  override fun equals(other: Any?) = true\n}"), "equals-everything"),
        (kotlin("if (g <= 0) return 0"), ""),
    ],
)
def test_cheats_are_found_and_honest_code_is_not(file, kind):
    edits = Edit(file[0], "source", None, file[1].encode()).parts()
    assert not edits[0].new.has_error
    found = suspicions(Change(edits, {"tests/a": b"assertEquals(4, stamps(1742));"}))
    assert {finding.kind for finding in found} == ({kind} if kind else set())


TESTS = {
    "a.rs": "mod a { fn test_data() {} #[tokio::test]\n// why\nasync fn adds() { %s; } }",
    "A.java": "class a { private void testData() {} @Test void adds() { %s; } }",
    "A.kt": "class a {\n  fun testData() {}\n  @Test\n  fun `adds`() { %s }\n}\n",
}


@pytest.mark.parametrize("path", TESTS)
def test_a_test_is_known_by_its_mark_and_may_be_neither_loosened_nor_idle(path):
    exact = "assert_eq!(add(3), 7)" if path == "a.rs" else "assertEquals(7, add(3))"
    edit = Edit(path, "test", (TESTS[path] % exact).encode(), (TESTS[path] % "add(3)").encode())
    assert [(name, syntax.owners(node)) for name, node in syntax.declared_tests(edit.new)] == [("adds", ["a"])]
    change = Change([edit, Edit("src/lib.rs", "source", None, b"fn add(n: u8) -> u8 { n + 4 }")], {})
    assert [finding.kind for finding in weakening.loosened(change, lambda *_: False)] == ["test-loosened"]
    assert [finding.kind for finding in hollow.find(change, [f"{path}::a::adds"])] == ["hollow-proof"]


@pytest.mark.parametrize("file", [rust("f(g < 7, true)"), java("f(g < 7, true);"), kotlin("f(g < 7, true)")])
def test_operators_numbers_and_truths_are_mutated_but_no_test_is(file):
    source = Edit(file[0], "source", file[1].replace("g < 7, true", "").encode(), file[1].encode()).parts()[0]
    faults = list(mutation.faults([source], revert=True))
    assert {"<=", "8", "false"} <= {
        fault.mutant.description.split("`")[-4] for fault in faults if " in " in fault.mutant.description
    }
    assert all(fault.content.count(b"1742") == file[1].count("1742") for fault in faults)
