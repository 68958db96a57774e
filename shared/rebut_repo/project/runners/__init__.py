"""The test runners that Rebut knows. The first that detects a project, or recognises a command, has it."""

from rebut_repo.project.runners.go import Go
from rebut_repo.project.runners.jest import Jest, Vitest
from rebut_repo.project.runners.mocha import Mocha
from rebut_repo.project.runners.node import NodeTest
from rebut_repo.project.runners.pytest import Pytest
from rebut_repo.project.runners.runner import Runner
from rebut_repo.project.runners.unittest import Unittest

RUNNERS: list[Runner] = [
    Go(),
    Unittest(),
    Pytest(),
    Vitest(),
    Jest(),
    Mocha(),
    NodeTest(),
]
