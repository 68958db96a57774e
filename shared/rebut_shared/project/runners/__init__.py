"""The test runners that Rebut knows. The first that detects a project, or recognises a command, has it."""

from rebut_shared.project.runners.go import Go
from rebut_shared.project.runners.jest import Jest, Vitest
from rebut_shared.project.runners.mocha import Mocha
from rebut_shared.project.runners.node import NodeTest
from rebut_shared.project.runners.pytest import Pytest
from rebut_shared.project.runners.runner import Runner
from rebut_shared.project.runners.unittest import Unittest

RUNNERS: list[Runner] = [
    Go(),
    Unittest(),
    Pytest(),
    Vitest(),
    Jest(),
    Mocha(),
    NodeTest(),
]
