"""A repository under test: how it is set up and tested, and what each of its files is."""

from rebut_repo.languages.base import Manner, TestResult
from rebut_repo.project.config import Config, read_config
from rebut_repo.project.environments import SetupFailed
from rebut_repo.project.file_kinds import Kind
from rebut_repo.project.project import Project
from rebut_repo.project.report import TestReport
from rebut_repo.project.session import Session
from rebut_repo.project.suite import Suite

__all__ = [
    "Config",
    "Kind",
    "Manner",
    "Project",
    "Session",
    "SetupFailed",
    "Suite",
    "TestReport",
    "TestResult",
    "read_config",
]
