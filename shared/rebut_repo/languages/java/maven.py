"""Maven, with Surefire."""

import shlex

from rebut_repo.languages.base import Commands, Invocation, Job, Survey
from rebut_repo.languages.java.build_tool import NO_TEST, BuildTool, classes, setup

LINTERS = {
    "spotless": "spotless-maven-plugin",
    "checkstyle": "maven-checkstyle-plugin",
    "fmt": "fmt-maven-plugin",
    "ktlint": "ktlint-maven-plugin",
}
# A test that Rebut plants or sets aside would not meet a project's rules of style.
SKIPS = ("spotless.check", "checkstyle", "fmt", "ktlint", "spring-javaformat", "formatter", "rat", "license")
NONE_IS_FINE = ("-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false")
EVERY_TEST = ("--fail-at-end", "-Dmaven.test.failure.ignore", "-Dsurefire.skipAfterFailureCount=0")
REPORTS = r"\( -path '*/surefire-reports/TEST-*.xml' -o -path '*/failsafe-reports/TEST-*.xml' \) ! -path '*classes/*'"


class Maven(BuildTool):
    name = "Maven"
    pattern = r"(?<![\w.-])mvnw?(?=\s)"

    async def detect(self, survey: Survey) -> Commands | None:
        if "pom.xml" not in survey.paths:
            return None
        pom = (await survey.read(["pom.xml"]))["pom.xml"].decode(errors="replace")
        maven = "bash mvnw -B" if "mvnw" in survey.paths else "mvn -B"
        checks = {name: f"{maven} --offline {name}:check" for name, plugin in LINTERS.items() if plugin in pom}
        # Surefire fetches its part for a framework only when it has a class to run.
        trial = shlex.join([f"-Dtest=*Test*#{NO_TEST}", *NONE_IS_FINE, EVERY_TEST[1]])
        fetch = setup(f"{maven} test {trial}", checks)
        return Commands(fetch, f"{maven} --offline test", "pom.xml", checks=checks)

    def invoke(self, job: Job) -> Invocation:
        options = [*EVERY_TEST, "-Dmaven.build.cache.enabled=false", *(f"-D{name}.skip" for name in SKIPS)]
        if names := classes(job):
            options += [*NONE_IS_FINE, "-Dtest=" + ",".join(f"{name},{name}$*" for name in names)]
        start = shlex.quote(f"{job.report}.start")
        collect = rf"find . {REPORTS} -newer {start} -exec printf '\0%s\0' {{}} \; -exec cat {{}} \;"
        return f"touch {start}; {self.logged(self.extend(job.command, *options), job, collect)}", {}
