"""Cargo's own runner: unit, integration and doc tests."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from rebut_repo.languages.base import REST_OF_COMMAND, Commands, Invocation, Job, Runner, Survey, TestResult
from rebut_repo.languages.rust import results
from rebut_repo.languages.rust.outline import DOC

BUILDS = ".cache/cargo-target"
LOCK_FITS = "cargo fetch --locked --offline"
OWN_TARGETS = re.compile(r"\s--(lib|bins?|tests?|doc|examples?|bench(es)?|all-targets)\b")
OVERRULED = re.compile(r"\s(-q|--quiet|-v+|--verbose|--no-fail-fast|--(color|message-format|format)[= ]\S+)(?!\S)")
CALLERS = re.compile(r"Cargo\.toml|\.github/workflows/[^/]+|\.gitlab-ci\.yml|Makefile|[jJ]ustfile")
VARIABLES = {"CARGO_NET_OFFLINE": "true", "CARGO_TERM_COLOR": "never", "CARGO_TERM_QUIET": "false"}


class CargoTest(Runner):
    name = "cargo test"
    pattern = r"\bcargo(?: \+\S+)? test\b"
    modules = r"\.rs$"
    # Cargo trusts a build that is newer than its source. Once backdated, only those of fetched crates are trusted.
    warm_up = (
        f"CARGO_TARGET_DIR=~/{BUILDS} CARGO_INCREMENTAL=0 cargo test --workspace --offline --no-run; "
        f"find ~/{BUILDS} -exec touch -t 198001020000 {{}} + || rm -rf ~/{BUILDS}"
    )
    plants_inside = True

    async def detect(self, survey: Survey) -> Commands | None:
        if "Cargo.toml" not in survey.paths:
            return None
        # Set-up brings a stale lock file up to date, for a role to take over. The check refutes one that stays stale.
        lock = {"Cargo.lock": LOCK_FITS} if "Cargo.lock" in survey.paths else {}
        return Commands("cargo fetch", "cargo test --workspace", "Cargo.toml", checks=lock | await linters(survey))

    def invoke(self, job: Job) -> Invocation:
        def reporting(found: re.Match[str]) -> str:
            own, _, harness = f"{OVERRULED.sub('', found[2])} ".partition(" -- ")
            options = ["--no-fail-fast", "--message-format=json-render-diagnostics"]
            options += [] if "--target-dir" in own else [f"--target-dir={job.home / BUILDS}"]
            options += [] if OWN_TARGETS.search(own) else targets(job)
            cargo = f"{found[1]} {shlex.join(options)}{own} -- {harness} {shlex.join(filters(job))}"
            return f"""{cargo} 2>&1 | tee -a {shlex.quote(str(job.report))} | sed '/^{{"reason":/d'"""

        command = re.sub(f"({self.pattern})({REST_OF_COMMAND})", reporting, job.command)
        return f"set -o pipefail; {command}", VARIABLES

    def read(self, report: bytes, job: Job) -> Iterator[TestResult]:
        return results.read(report.decode(errors="replace"), job)

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str] | None:
        return beside, f"#[test]\nfn {name}() {{\n    assert_eq!(1 + 1, 3);\n}}\n"


async def linters(survey: Survey) -> dict[str, str]:
    """Clippy and rustfmt, where the project has settings for them or calls them in its CI or its task file."""
    texts = await survey.read([path for path in survey.paths if CALLERS.fullmatch(path)])
    said, checks = b"\n".join(texts.values()).decode(errors="replace"), {}
    if re.search(r"cargo clippy|lints\.clippy", said) or {"clippy.toml", ".clippy.toml"}.intersection(survey.paths):
        targets = " --all-targets" if re.search(r"cargo clippy.*--(all-targets|tests)", said) else ""
        strict = " -- -D warnings" if re.search(r"(clippy|RUSTFLAGS).*(-D|--deny)[ =]?warnings", said) else ""
        checks["clippy"] = f"CARGO_TARGET_DIR=~/{BUILDS} cargo clippy --workspace --offline{targets}{strict}"
    if "cargo fmt" in said or {"rustfmt.toml", ".rustfmt.toml"}.intersection(survey.paths):
        checks["rustfmt"] = "cargo fmt --all --check"
    return checks


def targets(job: Job) -> list[str]:
    """The options that build and run no more than the job needs."""
    names = [integration_test(path, job) for path in job.files]
    if names and all(names):
        return [f"--test={name}" for name in names]
    are_examples = {test.name.endswith(DOC) for test in job.tests}
    return ["--doc"] if are_examples == {True} else ["--tests"] if are_examples == {False} else []


def integration_test(path: str, job: Job) -> str:
    """The name of the target that starts at a file, if Cargo finds that target by itself."""
    found = re.fullmatch(r"(.*/)?tests/([\w-]+)(/main)?\.rs", path)
    if not found or path not in job.paths:
        return ""
    manifest = job.read(f"{found[1] or ''}Cargo.toml")
    return found[2] if manifest and not re.search(r"\[\[test]]|autotests", manifest) else ""


def filters(job: Job) -> list[str]:
    """Parts of names, which may also match other tests."""
    parts = (posixpath.basename(test.file or "") if test.name.endswith(DOC) else test.name for test in job.tests)
    return sorted(set(parts))
