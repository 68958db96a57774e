"""Coverage for Java and Kotlin, through JaCoCo: the build's own, or else the system's."""

import re
from pathlib import Path

from rebut_repo.languages.base import Invocation, Job
from rebut_repo.languages.meters import Logged, wrapped

REPORTERS = Path(__file__).with_name("reporters")
BUILD_FILE = re.compile(r"(^|/)pom\.xml$|\.gradle(\.kts)?$")


class JacocoMeter(Logged):
    scripts = (REPORTERS / "jacoco.sh", REPORTERS / "Lines.java")
    tool = "JaCoCo, in a Maven build or in /usr/share/java"

    def attach(self, invocation: Invocation, job: Job) -> Invocation:
        # Two agents cannot share a virtual machine.
        has_agent = any("jacoco" in job.read(path) for path in job.paths if BUILD_FILE.search(path))
        classes = "" if has_agent else ":".join(f"*{Path(path).stem}*" for path in job.watched)
        return wrapped(invocation, f"{job.meter}/jacoco.sh", classes)
