"""Maven and Gradle builds that need no registry. Their plugins and JUnit are Debian's."""

from pathlib import Path

REPOSITORY = Path("/usr/share/maven-repo")
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
MAVEN = {".mvn/maven.config": f"--offline\n-Dmaven.repo.local={REPOSITORY}\n", ".mvn/jvm.config": QUICK_START}
JARS = ("junit-jupiter-*.jar", "junit-platform-commons.jar", "junit-platform-engine.jar", "junit-platform-launcher.jar")
JARS += ("opentest4j.jar", "apiguardian-api.jar", "univocity-parsers.jar", "open-test-reporting-*.jar")
PROPERTIES = {"gradle.properties": f"org.gradle.jvmargs={QUICK_START}\n"}
GRADLE = f"""\
apply plugin: "java"
def jars = fileTree(dir: "/usr/share/java", include: {list(JARS)}, exclude: ["*-5.*", "*migration*"])
dependencies {{ testImplementation jars }}
test {{ useJUnitPlatform() }}
"""


def plugin(name):
    versions = sorted(path.name for path in REPOSITORY.glob(f"org/apache/maven/plugins/{name}/[0-9]*"))
    return f"<plugin><artifactId>{name}</artifactId><version>{''.join(versions[-1:])}</version></plugin>"


def dependency(group, name, version):
    parts = f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"
    return f"<dependency>{parts}</dependency>"


JUPITER = "".join(dependency("org.junit.jupiter", f"junit-jupiter-{part}", "debian") for part in ("engine", "params"))


def pom(name, dependencies=JUPITER, more="", release=17):
    plugins = "".join(plugin(f"maven-{part}-plugin") for part in ("compiler", "resources", "surefire"))
    return f"""\
<project>
  <modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>{name}</artifactId><version>1</version>{more}
  <properties><maven.compiler.release>{release}</maven.compiler.release></properties>
  <dependencies>{dependencies}</dependencies>
  <build><plugins>{plugins}</plugins></build>
</project>
"""
