"""Coverage for Python. It needs no package, and leaves the interpreter's tracing to the project's own coverage.py."""

from pathlib import Path

from rebut_repo.languages.base import Invocation, Job
from rebut_repo.languages.coverage import ANYONE
from rebut_repo.languages.meters import Logged, prepended


class PythonMeter(Logged):
    scripts = (Path(__file__).with_name("reporters") / "sitecustomize.py",)
    tool = "Python 3.8 or later that keeps its PYTHONPATH"

    def attach(self, invocation: Invocation, job: Job) -> Invocation:
        return prepended(invocation, "PYTHONPATH", str(job.meter), ":")

    def test_id(self, name: str, job: Job) -> str:
        """A fixture may serve other tests than the one for which it was made, so it counts for its file."""
        test, _, phase = name.rpartition(" ")
        file, _, rest = test.partition("::")
        path = next((path for path in (job.locate(file), file) if path in job.paths), None) if file else None
        return ANYONE if not path else f"{path}::{rest}" if phase == "(call)" else path
