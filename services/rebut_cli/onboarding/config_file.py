"""Writes the rebut.toml of a trial, and never over another."""

import os
import shlex
from contextlib import suppress

import tomli_w

from rebut_cli.onboarding.local_project import LocalProject
from rebut_cli.onboarding.trial import ProjectTrial
from rebut_repo.project import Project
from rebut_repo.project.config import CONFIG_FILE, parse_config
from rebut_repo.project.recipe import as_toml
from rebut_shared.errors import RebutError

HEADING = "# How Rebut sets up and tests this project. It is read from the base commit.\n"
DETECTED = "# What is commented out is detected, and so follows your manifests and lock files.\n"
MODEL_WRITTEN = "# A model wrote these commands, and Rebut saw the tests run under them.\n"


async def propose(local: LocalProject, trial: ProjectTrial) -> str:
    """The file's text. It names as much as it can without changing a suite or a check."""
    project = await local.load()
    if trial.recipe:
        return f"{HEADING}{MODEL_WRITTEN}\n{trial.recipe}\n{await _lost_checks(local, project, trial.recipe)}"
    # A suite that is named has to work, while one that is detected may be left out.
    choices = [] if any(suite.problem for suite in trial.suites) else [["setup"], ["setup", "test"]]
    for commented in choices:
        text = f"{HEADING}{DETECTED}\n{as_toml(project.suites, commented)}"
        with suppress(RebutError):
            if _effect(await local.load(parse_config(text.encode()))) == _effect(project):
                return text
    return f"{HEADING}{DETECTED}\n{as_toml(project.suites, ['directory', 'setup', 'test'])}"


def _effect(project: Project) -> object:
    suites = [
        (each.directory, each.root, each.setup, each.test, each.runner, each.toolchain) for each in project.suites
    ]
    return suites, {name: command for name, (command, _) in project.checks.items()}


async def _lost_checks(local: LocalProject, project: Project, recipe: str) -> str:
    """A `[checks]` table, if the recipe as a file would lose any that are detected."""
    head = local.head.model_copy(update={"recipe": ""})
    alone = await Project.load(local.workspaces, head, local.settings, parse_config(recipe.encode()))
    if "checks" in local.config.model_fields_set or project.checks.keys() <= alone.checks.keys():
        return ""
    checks = {
        name: command
        if not suite or suite.directory == project.directory
        else f"cd {shlex.quote(suite.directory)} && {command}"
        for name, (command, suite) in project.checks.items()
    }
    return f"\n{tomli_w.dumps({'checks': checks})}"


async def save(local: LocalProject, trial: ProjectTrial) -> tuple[str, bool, str]:
    """The proposed text, whether it was written, and what the person should do next."""
    works = [not suite.problem for suite in trial.suites]
    if not (all(works) if trial.recipe else any(works)):
        advice = "" if trial.recipe or local.config.names_commands else " With --model, a model tries to repair them."
        return "", False, f"Nothing was written, because the commands do not work.{advice}"
    if os.path.lexists(local.file) and not trial.recipe:
        return "", False, f"{local.file} exists, and was tried as it is."
    text = await propose(local, trial)
    if os.path.lexists(local.file):
        return text, False, f"{local.file} exists, and was left as it is. Add the lines above to it."
    if CONFIG_FILE in await local.workspaces.files(local.head):
        return text, False, f"Nothing was written, because HEAD has a {CONFIG_FILE}. Restore it, or commit its removal."
    try:
        with local.file.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise RebutError(f"Cannot write {local.file}: {error.strerror}.") from None
    return text, True, f"Wrote {local.file}. Commit it: Rebut reads it from the base commit."
