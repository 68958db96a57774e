"""Gradle, with a script that has its test tasks report to Rebut."""

import re
import shlex
from pathlib import Path

from rebut_repo.languages.base import Commands, Invocation, Job, Survey
from rebut_repo.languages.java.build_tool import NO_TEST, BuildTool, classes, setup

SCRIPTS = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
LINTERS = {"spotless": "spotlessCheck", "ktlint": "ktlintCheck", "detekt": "detekt", "checkstyle": "checkstyleMain"}
NO_CACHES = ("--no-build-cache", "-Dorg.gradle.configuration-cache=false")
RUN_NONE = (
    "allprojects { tasks.withType(Test).configureEach { "
    f'filter.includeTestsMatching("{NO_TEST}"); filter.failOnNoMatchingTests = false }} }}'
)


class Gradle(BuildTool):
    name = "Gradle"
    pattern = r"(?<![\w.-])gradlew?(?=\s)"
    reporter = Path(__file__).parent / "reporters" / "report.gradle"

    async def detect(self, survey: Survey) -> Commands | None:
        if not (scripts := await survey.read(list(SCRIPTS))):
            return None
        text = b"\n".join(scripts.values()).decode(errors="replace")
        gradle = f"{'bash gradlew' if 'gradlew' in survey.paths else 'gradle'} --no-daemon"
        task = "jvmTest" if re.search(r"multiplatform", text, re.IGNORECASE) else "test"
        applied = "\n".join(re.findall(r"(?s)\bplugins\s*\{.*?\}|apply\b[^\n]*", text))
        checks = {name: f"{gradle} --offline {check}" for name, check in LINTERS.items() if name in applied}
        trial = f"echo '{RUN_NONE}' > ~/none.gradle && {gradle} -I ~/none.gradle {shlex.join(NO_CACHES)} {task}"
        return Commands(setup(trial, checks), f"{gradle} --offline {task}", " and ".join(scripts), checks=checks)

    def invoke(self, job: Job) -> Invocation:
        command = self.extend(job.command, "--continue", "--console=plain", *NO_CACHES, "-I", job.reporter)
        variables = {"REBUT_CASES": f"{job.report}.cases", "REBUT_CLASSES": " ".join(classes(job))}
        return self.logged(command, job, 'cat "$REBUT_CASES" 2>/dev/null'), variables
