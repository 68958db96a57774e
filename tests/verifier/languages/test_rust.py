"""Rust changes, verified with the real Cargo."""

import pytest

from rebut_shared.errors import RebutError
from tests.support.parcels import kinds, quick_settings, verify_change
from tests.support.programs import provide

pytestmark = pytest.mark.toolchains


def package(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


def module(source, *tests):
    body = "".join(f"    #[test]\n    fn {name}() {{ assert_eq!({sides}); }}\n" for name, sides in tests)
    return f"{source}\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{body}}}\n"


def example(sides):
    return f"/// ```\n/// assert_eq!({sides});\n/// ```\n"


LIB, STAMPS, OUTSIDE = "rates/src/lib.rs", "rates/src/stamps.rs", "shop/tests/orders.rs"
BUGGY, FIXED = (f"pub fn stamps(grams: u32) -> u32 {{ {body} }}\n" for body in ("grams / 500", "grams.div_ceil(500)"))
EXACT, ONE = ("exact", "stamps(1000), 2"), example("rates::stamps::stamps(500), 1")
LOCK = (
    'version = 3\n\n[[package]]\nname = "rates"\nversion = "0.1.0"\n\n[[package]]\nname = "shop"\nversion = "0.1.0"\n'
)
BASE = {
    "Cargo.toml": '[workspace]\nmembers = ["rates", "shop"]\nresolver = "2"\n',
    "Cargo.lock": LOCK + 'dependencies = [\n "rates",\n]\n',
    "rates/Cargo.toml": package("rates"),
    LIB: "pub mod stamps;\n",
    STAMPS: module(ONE + BUGGY, EXACT),
    "shop/Cargo.toml": package("shop", '[dependencies]\nrates = { path = "../rates" }\n[lib]\ndoctest = false\n'),
    "shop/src/lib.rs": "pub use rates::stamps::*;\n",
    OUTSIDE: "use shop::stamps;\n#[test]\nfn letter() { assert_eq!(stamps(500), 1); }\n",
}


@pytest.fixture(autouse=True)
def cargo(monkeypatch):
    provide(monkeypatch, "cargo")


async def test_tests_of_every_kind_prove_a_fix_in_a_workspace(tmp_path):
    fee = example("rates::stamps::fee(), 5") + "pub fn fee() -> u32 { 5 }\n"
    source = ONE + example("rates::stamps::stamps(1), 1") + FIXED + fee
    head = {
        STAMPS: module(source, EXACT, ("rounds_up", "stamps(501), 2"), ("charges", "fee(), 5"), ("idle", "1, 1")),
        LIB: "pub mod stamps;\npub mod zones;\n",
        "rates/src/zones.rs": module("pub fn zone() -> bool { true }", ("is_near", "zone(), true")),
        OUTSIDE: BASE[OUTSIDE].replace("stamps;", "{fee, stamps};") + "#[test]\nfn total() { assert_eq!(fee(), 5); }\n",
    }
    evidence = await verify_change(tmp_path, head, BASE)
    gaps = [gap for gap in evidence.not_run if "llvm-tools" not in gap.why]
    assert (evidence.verdict, gaps) == ("proven", []), evidence.reasons
    weak = {
        f"{STAMPS}::tests::charges",
        f"{STAMPS}::fee (doc)",
        "rates/src/zones.rs::tests::is_near",
        f"{OUTSIDE}::total",
    }
    assert set(evidence.unloadable_before) == weak
    assert set(evidence.fail_to_pass) == weak | {f"{STAMPS}::tests::rounds_up", f"{STAMPS}::stamps (doc) #2"}
    assert evidence.techniques["planted-test"] == "passed"


async def test_old_tests_hold_wherever_they_are_and_a_kept_build_hides_nothing(tmp_path):
    head = {STAMPS: module(example("1, 1") + BUGGY.replace("500", "250"), ("exact", "stamps(1000), 4")), OUTSIDE: None}
    evidence = await verify_change(tmp_path, head, BASE, preserves_behaviour=True)
    assert evidence.verdict == "refuted"
    assert set(evidence.regressions) == {f"{STAMPS}::tests::exact", f"{STAMPS}::stamps (doc)", f"{OUTSIDE}::letter"}


async def test_a_module_moves_with_its_tests(tmp_path):
    head = {
        STAMPS: None,
        "rates/src/post.rs": BASE[STAMPS],
        LIB: "mod post;\npub mod stamps { pub use crate::post::*; }\n",
    }
    evidence = await verify_change(tmp_path, head, BASE, preserves_behaviour=True)
    assert evidence.verdict == "preserved", evidence.reasons


async def test_a_lock_file_that_no_longer_fits_refutes(tmp_path):
    head = {"rates/Cargo.toml": package("rates").replace("0.1.0", "0.2.0")}
    evidence = await verify_change(tmp_path, head, BASE, preserves_behaviour=True)
    assert evidence.verdict == "refuted"
    assert [(each.name, each.before, each.after) for each in evidence.checks] == [("Cargo.lock", "passed", "failed")]
    assert evidence.toolchains[0].startswith("rustc 1.")


async def test_a_toolchain_that_is_not_installed_accuses_no_change(tmp_path):
    base = BASE | {"rust-toolchain.toml": '[toolchain]\n# channel = "beta"\nchannel = "1.31.1"\n'}
    with pytest.raises(RebutError, match=r"needs Rust 1\.31\.1"):
        await verify_change(tmp_path, {LIB: ""}, base)


async def test_clippy_and_rustfmt_are_gates_where_the_project_has_them(tmp_path):
    manifest = package("a", '[lib]\ndoctest = false\n[lints.clippy]\nneedless_return = "deny"\n')
    source = "pub fn one() -> u8 {\n    1\n}\n\n#[test]\nfn runs() {}\n"
    base = {"Cargo.toml": manifest, "rustfmt.toml": "", "src/lib.rs": source}
    head = {"src/lib.rs": source.replace("    1", "return 1;")}
    evidence = await verify_change(tmp_path, head, base, preserves_behaviour=True)
    assert evidence.verdict == "refuted"
    assert [(each.name, each.before, each.after) for each in evidence.checks] == [
        ("clippy", "passed", "failed"),
        ("rustfmt", "passed", "failed"),
    ]


async def test_mutants_keep_the_tests_beside_them(tmp_path):
    base = {
        "Cargo.toml": package("a", "[lib]\ndoctest = false\n"),
        "src/lib.rs": module("pub fn big(n: u8) -> bool { n == 0 }", ("old", "big(1), false")),
    }
    head = {
        "src/lib.rs": module("pub fn big(n: u8) -> bool { n > 9 }", ("old", "big(1), false"), ("ten", "big(10), true"))
    }
    evidence = await verify_change(tmp_path, head, base, quick_settings(mutation_seconds=120))
    assert (evidence.verdict, kinds(evidence), evidence.mutants_tried) == ("proven", set(), 3)
    assert [mutant.description for mutant in evidence.survivors] == [
        "Replace `9` with `8` in `n > 9`",
        "Replace `>` with `>=` in `n > 9`",
    ]
