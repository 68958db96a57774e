"""Java and Kotlin, with the real Maven and Gradle."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from rebut_repo.languages.java import jdks
from rebut_shared.errors import RebutError
from rebut_verifier.execution.uncompiled import run_what_compiles
from tests.support.builds import GRADLE, JUPITER, MAVEN, PROPERTIES, REPOSITORY, dependency, pom
from tests.support.parcels import verify_change
from tests.support.programs import conda_program, provide
from tests.support.repos import load_project, write_files

SOURCE, TESTS = "rates/src/main/java/post/Rates.java", "shop/src/test/java/post/ShopTest.java"
RATES = "package post;\npublic class Rates {{\n  public static int stamps(int grams) {{ return {}; }}\n{}}}\n".format
SHOP = """\
package post;
import static org.junit.jupiter.api.Assertions.assertEquals;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
class ShopTest {{
  @Test void exact() {{ assertEquals(2, Rates.stamps(1000)); }}
{}}}
""".format
NEW_TESTS = """\
  @ParameterizedTest @ValueSource(ints = {501, 502})
  void roundsUp(int grams) { assertEquals(2, Rates.stamps(grams)); }
\t@ParameterizedTest @ValueSource(ints = 5)
\tvoid charges(int fee) { assertEquals(fee, Rates.fee()); }
  @Test void idle() {}
"""


@pytest.fixture
def registry(monkeypatch):
    """Debian's jars over HTTP, as the operator's index. `asked` lists the paths."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=REPOSITORY)) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        monkeypatch.setenv("MVNW_REPOURL", server.url)
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.toolchains
async def test_maven_modules_with_one_test_that_cannot_compile_on_the_base(tmp_path):
    modules = "<packaging>pom</packaging><modules><module>rates</module><module>shop</module></modules>"
    base = MAVEN | {
        "mvnw": 'exec mvn "$@"\n',
        "pom.xml": pom("all", "", modules),
        "rates/pom.xml": pom("rates", ""),
        "shop/pom.xml": pom("shop", JUPITER + dependency("shop", "rates", 1)),
        SOURCE: RATES("grams / 500", ""),
        TESTS: SHOP(""),
    }
    more = "  public static int fee() { return 5; }\n  static int spare() { return 0; }\n"
    head = {SOURCE: RATES("(grams + 499) / 500", more), TESTS: SHOP(NEW_TESTS)}
    evidence = await verify_change(tmp_path, head, base)
    assert [(each.path, each.lines) for each in evidence.uncovered_lines] == [(SOURCE, [5])]
    assert (evidence.verdict, evidence.not_run) == ("proven", []), evidence.reasons
    names = [test.removeprefix(f"{TESTS}::ShopTest::") for test in sorted(evidence.fail_to_pass)]
    assert names == ["charges[1]", "roundsUp[1]", "roundsUp[2]"]
    assert evidence.unloadable_before == [f"{TESTS}::ShopTest::charges[1]"]
    assert evidence.techniques["planted-test"] == "passed"
    assert "version" in evidence.toolchains[0]


KOTLIN = """\
package post

import org.junit.jupiter.api.Nested
import org.junit.jupiter.api.Test

class Letters {
    @Nested
    inner class Light {
        @Test
        fun `take one stamp`() = check(Rates.stamps(500) == 1)
    }

    @Test
    fun charges() = check(Rates.fee() == 5)
}
"""
# Kotlin's own plugin is only in a registry.
KOTLINC = """\
repositories {{ maven {{ url = "{url}" }} }}
dependencies {{
    testImplementation project(":rates"), files("{library}")
    testRuntimeOnly "org.opentest4j:opentest4j:debian"
}}
def kotlin = tasks.register("compileKotlin", Exec) {{
    dependsOn configurations.testCompileClasspath
    workingDir rootDir
    enabled = file("src/test/kotlin").exists()
    def (libraries, built) = [configurations.testCompileClasspath, file("build/classes/kotlin").path]
    environment "JAVA_OPTS", "-XX:TieredStopAtLevel=1"
    doFirst {{ commandLine "{kotlinc}", "shop/src/test/kotlin", "-cp", libraries.asPath, "-d", built }}
}}
sourceSets.test.output.classesDirs.from(files("build/classes/kotlin").builtBy(kotlin))
"""


@pytest.mark.toolchains
async def test_kotlin_in_a_gradle_build_of_several_projects(tmp_path, monkeypatch, registry):
    provide(monkeypatch, "kotlinc", "gradle")
    kotlin = conda_program("kotlin", "kotlinc").resolve().parents[1] / "libexec/kotlin"
    kotlinc, library, file = kotlin / "bin/kotlinc", kotlin / "lib/kotlin-stdlib.jar", "shop/src/test/kotlin/Mail.kt"
    files = PROPERTIES | {
        "settings.gradle": 'include "rates", "shop"\n',
        "rates/build.gradle": 'apply plugin: "java"\n',
        "shop/build.gradle": GRADLE + KOTLINC.format(kotlinc=kotlinc, library=library, url=registry.url),
        SOURCE: RATES("grams / 500", ""),
        TESTS: SHOP(""),
    }
    project, workspace = await load_project(tmp_path / "repo", files, {file: KOTLIN})
    async with project.prepare(workspace) as session:
        planted = session.plant(file, "zebra")
        [report] = (await run_what_compiles(session)).values()
        assert await session.checkout.changed() == [planted]
    assert {test: result.outcome for test, result in report.results.items()} == {
        f"{TESTS}::ShopTest::exact": "passed",
        f"{file}::Letters::Light::take one stamp": "passed",
        f"{file}::Letters::charges": "unloadable",
        f"{planted}::ZebraTest::test_zebra": "failed",
    }, report.execution.tail()
    assert len(list(tmp_path.glob("cache/environments/*/mounted/**/opentest4j-debian.jar"))) == 1


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        ({"pom.xml": "<project/>"}, None),
        ({"pom.xml": pom("a", more="<profiles><release>99</release></profiles>", release="1.8")}, None),
        ({"pom.xml": pom("a", release=90)}, "91"),
        ({"build.gradle.kts": "kotlin { jvmToolchain(92) }"}, "93"),
        ({"build.gradle": "sourceCompatibility = JavaVersion.VERSION_1_8", ".java-version": "93.0\r\n"}, "93"),
        ({"pom.xml": pom("a", release=94)}, "needs Java 94 or later"),
        ({"pom.xml": "<project/>", ".sdkmanrc": "java=92.0.1-tem"}, "needs Java 92"),
    ],
)
async def test_the_jdk_is_the_one_that_the_project_names(tmp_path, monkeypatch, files, chosen):
    for name in ("91", "93"):
        write_files(tmp_path / name, {"release": f'JAVA_VERSION="{name}.0.1"', "bin/java": "#!", "bin/javac": "#!"})
    monkeypatch.setattr(jdks, "HOMES", [f"{tmp_path}/*"])
    if chosen and "needs" in chosen:
        with pytest.raises(RebutError, match=chosen):
            await load_project(tmp_path / "repo", files)
    else:
        project, _ = await load_project(tmp_path / "repo", files)
        assert project.suites[0].toolchain == (chosen and ("java", tmp_path / chosen / "bin/java"))


async def test_a_missing_jdk_stops_no_other_suite(tmp_path):
    tests = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"
    base = {"test_a.py": tests, "a.py": "", "shop/pom.xml": pom("shop", release=99), TESTS: SHOP("")}
    evidence = await verify_change(tmp_path, {"a.py": "A = 1"}, base, preserves_behaviour=True)
    assert evidence.verdict == "preserved"
    assert ["needs Java 99" in gap.why for gap in evidence.not_run] == [True]


async def test_a_files_kind_goes_by_its_source_set(tmp_path):
    project, _ = await load_project(tmp_path / "repo", {"pom.xml": ""})
    kinds = {
        "core/src/main/java/stats/TTest.java": "source",
        "src/main/java/app/tests/Probe.java": "source",
        "core/src/jvmTest/kotlin/Fixtures.kt": "test",
        "src/main/window.test.ts": "test",
        "gradle/libs.versions.toml": "manifest",
    }
    assert {path: project.kind(path) for path in kinds} == kinds
