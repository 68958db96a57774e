"""Go's own runner, through `go test -json`."""

import json
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from pydantic import ConfigDict
from pydantic.alias_generators import to_pascal

from rebut_repo.languages.base import REST_OF_COMMAND, Commands, Invocation, Job, Outcome, Runner, Survey, TestResult
from rebut_schemas.base import Model

# A test that started and never ended was cut off by a panic or a time-out.
OUTCOMES: dict[str, Outcome] = {"run": "failed", "fail": "failed", "pass": "passed", "skip": "skipped"}
TEST_FUNCTION = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)


class GoEvent(Model):
    model_config = ConfigDict(alias_generator=to_pascal)

    action: str
    package: str = ""
    import_path: str = ""
    test: str = ""
    output: str = ""
    failed_build: str = ""


class GoTest(Runner):
    name = "go test"
    pattern = r"\bgo test\b"
    modules = r"_test\.go$"
    # Building the tests without running them fills the cache that every checkout starts from.
    warm_up = "go test -exec true ./..."

    async def detect(self, survey: Survey) -> Commands | None:
        return Commands("go mod download", "go test ./...", "go.mod") if "go.mod" in survey.paths else None

    def invoke(self, job: Job) -> Invocation:
        command, options = job.command, ["-json", "-count=1"]
        if job.files:
            folders = sorted({f"./{posixpath.dirname(job.local(path))}" for path in job.files})
            command = command.replace("./...", shlex.join(folders))
        if job.tests:
            options.append(f"-run=^({'|'.join(sorted({test.name.partition('/')[0] for test in job.tests}))})$")
        more, report = shlex.join(options), shlex.quote(str(job.report))
        return re.sub(f"{self.pattern}({REST_OF_COMMAND})", lambda go: f"go test {more}{go[1]} >>{report}", command), {}

    def read(self, report: bytes, job: Job) -> Iterator[TestResult]:
        outcomes: dict[str, dict[str, Outcome]] = defaultdict(dict)
        output: dict[tuple[str, str], list[str]] = defaultdict(list)
        for line in report.splitlines():
            # Before Go 1.24, a package that does not build is told in plain text.
            if unbuilt := re.match(rb"FAIL\s+(\S+) \[\w+ failed\]", line):
                outcomes[unbuilt[1].decode()][""] = "failed"
            elif line.startswith(b"{"):
                event = GoEvent.model_validate(json.loads(line))
                package = event.package or event.import_path.partition(" ")[0]
                output[package, event.test] += [event.output, *output[event.failed_build.partition(" ")[0], ""]]
                if event.action in OUTCOMES:
                    outcomes[package][event.test] = OUTCOMES[event.action]
        modules = [path for path in job.paths if path.endswith("_test.go")]
        for package, tests in outcomes.items():
            folder = folder_of(package, job)
            files = [path for path in modules if (posixpath.dirname(path) or ".") == folder]
            homes = {name: path for path in files for name in TEST_FUNCTION.findall(job.read(path))}
            if "" not in tests:
                raise ValueError(f"it ends before the package {package} does")
            if tests.pop("") == "failed" and "failed" not in tests.values():
                message = "".join(dict.fromkeys(output[package, ""]))
                yield from (TestResult.of(path, "", "failed" if tests else "unloadable", message) for path in files)
            for name, outcome in tests.items():
                message = "" if outcome == "passed" else "".join(output[package, name])
                yield TestResult(f"{folder}::{name}", name, homes.get(name.partition("/")[0]), outcome, message)

    def failing_test(self, beside: str, name: str, neighbour: str) -> tuple[str, str] | None:
        package = re.search(r"^package \w+", neighbour, re.MULTILINE)
        text = f'import "testing"\n\nfunc Test_{name}(t *testing.T) {{\n\tt.Error("got 2, want 3")\n}}\n'
        return package and (posixpath.join(posixpath.dirname(beside), f"{name}_test.go"), f"{package[0]}\n\n{text}")


def folder_of(package: str, job: Job) -> str:
    manifests = (path for path in job.paths if posixpath.basename(path) == "go.mod")
    modules = {name: path for path in manifests for name in re.findall(r'^module\s+"?([^\s"]+)', job.read(path), re.M)}
    for name in sorted(modules, key=len, reverse=True):
        if f"{package}/".startswith(f"{name}/"):
            return posixpath.normpath(f"./{posixpath.dirname(modules[name])}/{package.removeprefix(name)}")
    return package
