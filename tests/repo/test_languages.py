"""The contract that every registered language meets. Each runner runs for real, on the same small suite."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from rebut_repo.languages.base import Manner, globs
from rebut_repo.languages.registry import FOLDERS, LANGUAGES, RUNNERS, language_of
from rebut_verifier.change import syntax
from rebut_verifier.execution.test_ids import home_of, leaf
from rebut_verifier.execution.uncompiled import run_what_compiles
from tests.support.builds import GRADLE, MAVEN, PROPERTIES, pom
from tests.support.programs import provide
from tests.support.repos import load_project, write_files

toolchains = pytest.mark.toolchains

CASES = """\
import unittest
from app import VALUE

class Sums(unittest.TestCase):
    def test_good(self): self.assertEqual(VALUE, 2)
    def test_bad(self): self.fail("wrong sum")
    @unittest.skip("later")
    def test_later(self): pass
"""
PYTHON = {"src/app/__init__.py": "VALUE = 1", "tests/test_a.py": CASES, "tests/test_broken.py": "import app.missing"}
PYTHON_CHANGE = {"src/app/__init__.py": "VALUE = 2"}
PYTHON_IDS = [f"tests/test_a.py::Sums::test_{name}" for name in ("good", "bad", "later")]
PYPROJECT = '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'
PYPROJECT += '[project]\nname = "app"\nversion = "1"\ndescription = ""\n[tool.pytest.ini_options]\naddopts = "-x"\n'
SPECS = """
describe("sums", () => {
  it("good", () => {});
  it("bad", () => { throw new Error("wrong sum"); });
  it.skip("later", () => {});
});
"""
OWN_ARGUMENTS = 'if (/reporters|json|ByPath/.test(process.argv.slice(2))) throw new Error("added arguments");'
TYPED = """\
import { describe, it } from "vitest";
import { writeFileSync } from "node:fs";
const asTypeTestsDo: void = writeFileSync("node_modules/vitest/dist/tsconfig.tmp.tsbuildinfo", "");
"""
GO_TESTS = """\
package sums

import "testing"

func TestGood(t *testing.T) {}
func TestBad(t *testing.T) { t.Error("wrong sum") }
func TestLater(t *testing.T) { t.Skip() }
"""


def javascript(script, packages, ending, preamble):
    file, broken = f"test/a.test.{ending}", f"test/broken.test.{ending}"
    package = json.dumps({"scripts": {"test": script}, "devDependencies": packages})
    files = {"package.json": package, file: preamble + SPECS, broken: 'require("./missing");'}
    return files, [f"{file}::sums > {name}" for name in ("good", "bad", "later")], broken


def flat(runner, version, script):
    """For the runners that have no `describe`."""
    files, _, broken = javascript(script, {runner: version}, "js", "")
    files["test/a.test.js"] = f"""const test = require("{runner}");
test("good", async (t) => {{ t.pass(); }});
test("bad", async (t) => {{ throw new Error("wrong sum"); }});
test.skip("later", async () => {{}});
"""
    if runner == "tap":
        files["test/a.test.js"] = re.sub(r"(?m)^test\(", "test.test(", files["test/a.test.js"])
    if runner == "uvu":
        text = files["test/a.test.js"].replace("const test", "const { test }").replace("t.pass();", "")
        files["test/a.test.js"] = f"{text}test.run();"
    return files, [f"test/a.test.js::{name}" for name in ("good", "bad", "later")], broken


GO_BROKEN = 'package broken\n\nimport "testing"\n\nfunc TestNew(t *testing.T) { missing() }\n'
GO = {"go.mod": "module example.com/app\n\ngo 1.21\n", "sums/a_test.go": GO_TESTS, "broken/b_test.go": GO_BROKEN}
RUST_TESTS = """\
#[test] fn good() {}
#[test] fn bad() { panic!("wrong sum") }
#[test] #[ignore] fn later() {}
"""
RUST = {"Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\n', "src/lib.rs": "", "tests/a_test.rs": RUST_TESTS}
RUST["tests/broken.rs"] = "const A: i32 = missing();"
DJANGO = {
    "app.py": "VALUE = 2",
    "requirements.txt": "Django~=5.2.0",
    "tests/test_broken.py": "import missing",
    "tests/__init__.py": "",
    "tests/settings.py": "SECRET_KEY = 'dummy'",
    "tests/test_a.py": "import django\n" + CASES,
}
JAVA_TESTS = """\
package sums;
import org.junit.jupiter.api.*;
class SumsTest {
  @Test @DisplayName("It is good") void good() {}
  @Test void bad() { Assertions.fail("wrong sum"); }
  @Test @Disabled void later() {}
}
"""


def java(build):
    file, broken = (f"src/test/java/sums/{name}Test.java" for name in ("Sums", "Broken"))
    files = {
        **build,
        "rebut.toml": 'setup = ""',
        file: JAVA_TESTS,
        broken: "package sums;\nclass BrokenTest { int a = missing(); }\n",
    }
    return files, [f"{file}::SumsTest::{name}" for name in ("good", "bad", "later")], broken


SAMPLES = {
    "Maven": java(MAVEN | {"pom.xml": pom("app")}),
    "Gradle": java(PROPERTIES | {"build.gradle": GRADLE}),
    "cargo test": (RUST, [f"tests/a_test.rs::{name}" for name in ("good", "bad", "later")], "tests/broken.rs"),
    "unittest": (PYTHON | PYTHON_CHANGE, PYTHON_IDS, "tests/test_broken.py"),
    "Django": (DJANGO, PYTHON_IDS, "tests/test_broken.py"),
    "pytest": (PYTHON | PYTHON_CHANGE | {"pytest.ini": ""}, PYTHON_IDS, "tests/test_broken.py"),
    "node:test": javascript("node --test", {}, "js", 'const { describe, it } = require("node:test");'),
    "vitest": javascript("vitest", {"vitest": "3", "vite": "6"}, "ts", TYPED),
    "jest": javascript("jest -i", {"jest": "30"}, "js", OWN_ARGUMENTS),
    "mocha": javascript("mocha --bail --reporter dot", {"mocha": "11"}, "js", OWN_ARGUMENTS),
    "ava": flat("ava", "6", "ava --fail-fast"),
    "tap": flat("tap", "16", "tap --bail --100"),
    "tape": flat("tape", "5", "tape 'test/*.js' | cat"),
    "uvu": flat("uvu", "0.5", "uvu test"),
    "go test": (GO, [f"sums::Test{name}" for name in ("Good", "Bad", "Later")], "broken/b_test.go"),
}
"""By runner: a project's files; the ids of a test that passes, one that fails with "wrong sum" and one that is
skipped; and a test file that cannot load, with "missing" in its error."""
PROGRAMS = {"go test": "go", "cargo test": "cargo", "Gradle": "gradle"}
"""The program of each runner whose toolchain a machine may lack."""

SIGN = "function sign(n) {\n  if (n < 0)\n    return -1;\n  return 1;\n}\n"
METERED = {
    ".py": (
        "sign.py",
        "def sign(n):\n    if n < 0:\n        return -1\n    return 1\n",
        "\n__import__('sign').sign(1)",
    ),
    ".js": ("sign.js", f"exports.sign = {SIGN}", '\nrequire("../sign.js").sign(1);'),
    ".ts": ("sign.ts", f"export {SIGN}".replace("(n)", "(n: number)"), '\nimport { sign } from "../sign";\nsign(1);'),
    ".go": (
        "sums/sign.go",
        "package sums\nfunc sign(n int) int { if n < 0 {\nreturn -1 }\nreturn 1 }\n",
        "var _ = sign(1)",
    ),
}
"""By the suffix of the tests: a source file, its text, and what makes the tests run its line 4 but not its line 3."""

every_runner = pytest.mark.parametrize("runner", RUNNERS, ids=lambda runner: runner.name)


@pytest.mark.parametrize("language", LANGUAGES, ids=FOLDERS)
def test_its_tables_are_well_formed(language):
    assert language.runners
    assert all(language_of(f"a{suffix}") is language for suffix in language.suffixes.split())
    assert set(" ".join(language.grammars).split()) <= set(language.suffixes.split())
    assert all(re.compile(pattern).groups == 1 for pattern in language.row.split())
    assert not any(re.fullmatch(pattern, "") for pattern in language.idioms.values())
    grammars = [syntax.load(function) for function in language.grammars.values()]
    for node in " ".join(language.nodes.values()).split():
        kind, *fields = node.split(":")
        having = [grammar for grammar in grammars if grammar.id_for_node_kind(kind, True)]
        assert any(all(map(grammar.field_id_for_name, fields)) for grammar in having), node


@every_runner
async def test_a_runner_is_detected_and_its_tests_can_be_read_before_they_run(tmp_path, runner):
    files, ids, broken = SAMPLES[runner.name]
    project, _ = await load_project(tmp_path / "repo", files)
    assert project.suites[0].runner is runner
    assert "{junit}" in project.suites[0].test or runner.recognises(project.suites[0].test)
    (module,) = (path for path in files if project.is_test_module(path) and path != broken)
    language = language_of(module)
    assert runner in language.runners
    assert globs(language.test_files.split()).match(Path(module).name)
    path, text = runner.failing_test(module, "zebra", files[module])
    assert project.is_test_module(path)
    if language.grammars:
        declared = syntax.declared_tests(syntax.parse(module, files[module].encode()))
        assert [name for name, _ in declared] == [leaf(test) for test in ids]
        assert all(test.startswith(f"{home_of(module)}::") for test in ids)
        assert not syntax.parse(path, text.encode()).has_error


@toolchains
@every_runner
async def test_a_runner_reports_selects_and_plants(tmp_path, monkeypatch, runner):
    if runner.name in PROGRAMS:
        provide(monkeypatch, PROGRAMS[runner.name])
    files, ids, broken = SAMPLES[runner.name]
    [module] = (
        path for path in files if path != broken and re.search(runner.modules, path) and "good" in files[path].lower()
    )
    path, source, call = METERED.get(Path(module).suffix, ("", "", ""))
    files = files | {module: files[module] + call} | ({path: source} if path else {})
    await check_runner(*await load_project(tmp_path / "repo", files), ids, broken, path)


async def check_runner(project, workspace, ids, broken, metered=""):
    async with project.prepare(workspace) as session:
        session.manner = Manner(watched={metered: [3, 4]} if metered else {})
        [suite] = (await run_what_compiles(session)).values()
        if metered:
            ran = {line: bool(tests) for line, tests in suite.coverage.ran[metered].items()}
            assert (ran, suite.coverage.doubts) == ({3: False, 4: True}, {})
        outcomes = {result.id: result.outcome for result in suite.results.values()}
        expected = dict(zip([*ids, broken], ["passed", "failed", "skipped", "unloadable"], strict=True))
        assert outcomes == expected, suite.execution.tail()
        good = suite.results[ids[0]]
        assert "wrong sum" in suite.results[ids[1]].message
        assert suite.results[ids[2]].message
        assert "missing" in suite.results[broken].message
        assert project.is_test_module(good.file)

        planted = session.plant(good.file, "zebra")
        [some] = (report.results for report in (await run_what_compiles(session, [good, planted])).values())
        assert [result.outcome for result in some.values() if "zebra" in result.name] == ["failed"]
        assert some[good.id].outcome == "passed"
        assert broken not in some
        assert await session.checkout.changed() == [planted]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_unittest_needs_no_set_up(tmp_path, sandbox):
    project, workspace = await load_project(tmp_path / "my repo", PYTHON, PYTHON_CHANGE, sandbox=sandbox)
    assert (project.suites[0].runner.name, project.suites[0].setup) == ("unittest", "")
    await check_runner(project, workspace, PYTHON_IDS, "tests/test_broken.py")


async def test_unittest_subtests_and_fixtures_in_a_monorepo(tmp_path):
    cases = """\
import unittest
class Rows(unittest.TestCase):
    def test_rows(self):
        for row in (1, 0, 1):
            with self.subTest(row): self.assertTrue(row)
class Stored(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_read(self): pass
class Drawn(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("needs a GPU")
    def test_draw(self): pass
class Odd(unittest.TestCase):
    def test_half(self): self.fail("\\ud800")
"""
    project, workspace = await load_project(
        tmp_path / "repo", {"rebut.toml": "directory = 'api'", "api/test_a.py": cases}
    )
    async with project.prepare(workspace) as session:
        results = (await session.test()).results
        one = await session.test([results["api/test_a.py::Rows::test_rows"]])
        none = await session.test(["api/test_absent.py"])
    assert (len(one.results), one.whole) == (1, False)
    assert (none.results, none.problem) == ({}, "No test ran from api/test_absent.py.")
    assert results["api/test_a.py::Drawn::test_draw"].message == "needs a GPU"
    assert {name: result.outcome for name, result in results.items()} == {
        "api/test_a.py::Rows::test_rows": "failed",
        "api/test_a.py::Stored::test_read": "failed",
        "api/test_a.py::Drawn::test_draw": "skipped",
        "api/test_a.py::Odd::test_half": "failed",
    }


async def test_any_command_that_writes_junit(tmp_path):
    cases = '<testcase classname="A" name="x"/><testcase classname="A" name="x"><error message="no"/></testcase>'
    files = {"rebut.toml": "test = 'sh run.sh {junit}'", "run.sh": f"echo '<testsuite>{cases}</testsuite>' > $1"}
    write_files(tmp_path, {"outside.xml": "<testsuite/>"})
    project, workspace = await load_project(tmp_path / "repo", files)
    async with project.prepare(workspace) as session:
        results = (await session.test()).results
        assert {name: result.outcome for name, result in results.items()} == {"A::x": "passed", "A::x #2": "failed"}
        assert (await session.test(["run.sh"])).whole
        for script in ("true", "echo '<cut' > $1", "mkfifo $1", f"ln -s {tmp_path}/outside.xml $1"):
            write_files(session.path, {"run.sh": script})
            assert not (await session.test()).reported


@toolchains
@pytest.mark.parametrize("install", ["detected", "copied", "uv"])
async def test_pytest_always_runs_the_checkouts_own_source(tmp_path, monkeypatch, install):
    files = {**PYTHON, "pyproject.toml": PYPROJECT}
    if install == "copied":
        setup = "python3 -m venv .venv && .venv/bin/pip install -q . pytest"
        files["rebut.toml"] = f"setup = '{setup}'\ntest = '.venv/bin/pytest -x tests --junitxml={{junit}}'"
    if install == "uv":
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "uv").symlink_to(f"{sys.prefix}/bin/uv")
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
        lock = 'version = 1\nrequires-python = ">=3.9"\n[[package]]\nname = "app"\nversion = "1"\n'
        files["uv.lock"] = lock + 'source = { editable = "." }\n'
    project, workspace = await load_project(tmp_path / "repo", files, PYTHON_CHANGE)
    assert project.suites[0].setup.count("uv sync") == (install == "uv")
    await check_runner(project, workspace, PYTHON_IDS, "tests/test_broken.py")
    assert len(list(tmp_path.glob("cache/environments/*/"))) == 1


SURROUNDINGS = """\
import gc, os, sys
def test_tells():
    seen = os.getenv("PYTHONPATH"), sys.path
    assert False, f"{gc.get_freeze_count() > 0} {seen}"
"""


@toolchains
async def test_a_few_of_pytests_tests_skip_its_sweeps_of_memory_and_see_the_same_paths_as_all(tmp_path):
    setup = "python3 -m venv .venv && .venv/bin/pip install -q pytest"
    starts = {"": True, "PYTHONPATH=src: ": True, "PYTHONPATH=src:$PYTHONPATH ": False}
    files = {"test_a.py": SURROUNDINGS, "test_b.py": "", "rebut.toml": f"setup = '{setup}'\ntest = 'pytest'"}
    project, workspace = await load_project(tmp_path / "repo", files)
    async with project.prepare(workspace) as session:
        for start, is_quick in starts.items():
            suite = project.suites[0]._replace(test=f"{start}pytest")
            reports = [await session.test(only, suite=suite) for only in (None, ["test_a.py"])]
            whole, few = (each.results["test_a.py::test_tells"].message.partition("\n")[0] for each in reports)
            assert "False (" in whole
            assert few == whole.replace("False", str(is_quick), 1)


async def test_a_command_that_names_its_test_file_gets_the_planted_test_inside_it(tmp_path):
    files = {"rebut.toml": "test = 'python3 -m unittest test.py'", "app.py": "VALUE = 2", "test.py": CASES}
    project, workspace = await load_project(tmp_path / "repo", files)
    async with project.prepare(workspace) as session:
        assert session.plant(None, "zebra") == "test.py"
        assert (await session.test()).results["test.py::Test_zebra::test_zebra"].outcome == "failed"
