"""Django's test command. It runs unittest's runner, so the same reporter serves."""

import posixpath
import re
import shlex

from rebut_repo.languages.base import Commands, Survey
from rebut_repo.languages.python.project import PythonProject
from rebut_repo.languages.python.setup_command import setup_command
from rebut_repo.languages.python.unittest import Unittest

SCRIPTS = ("runtests.py", "tests/runtests.py")
SETTINGS_MODULE = re.compile(r"""(?:DJANGO_SETTINGS_MODULE["'\]]*\s*[=,]\s*["']?|--(?:settings|ds)[= ])(\w[\w.]*)""")
SETTINGS_FILE = re.compile(r"(tests?\w*/(\w+/)?(test_)?|(\w+/)?test_)settings\.py")


def settings_for_pytest(project: PythonProject) -> str | None:
    """The settings that the project's scripts give pytest-django, unless pytest's own files see to them."""
    own = [text for path, text in project.texts.items() if path != "tox.ini" and path not in project.tests]
    own += [str(project.ini("tox.ini", "pytest"))]
    if any(re.search(r"DJANGO_SETTINGS_MODULE|--ds\b|settings\.configure", text) for text in own):
        return None
    named = SETTINGS_MODULE.findall("\n".join([project.texts.get("tox.ini", ""), *project.scripts.values()]))
    return next((name for name in named if name.replace(".", "/") + ".py" in project.survey.paths), None)


class Django(Unittest):
    name = "Django"
    pattern = (
        r"(?:\S*python[\d.]* +)?(?:-m +(django)|(django)-admin|(\S*manage\.py))(?= +test\b)"
        r"|\S*python[\d.]* +(\S*runtests\.py)"
    )

    async def detect(self, survey: Survey) -> Commands | None:
        project = await PythonProject.find(survey)
        if not project or not project.tests or project.mentions(r"pytest.django|^\[(tool[.:])?pytest\b|^import pytest"):
            return None
        managers = sorted((path for path in survey.paths if re.fullmatch(r"(\w+/)?manage\.py", path)), key=len)
        contents = await survey.read([*managers[:1], *SCRIPTS, "Makefile"])
        texts = {path: content.decode(errors="replace") for path, content in contents.items()}
        if not project.mentions(r"^(from|import) (django|rest_framework)\b") and "django" not in "".join(
            texts.values()
        ):
            return None
        script = next((path for path in SCRIPTS if "settings.configure" in texts.get(path, "")), None)
        named = SETTINGS_MODULE.search("\n".join([*texts.values(), *map(project.texts.__getitem__, project.settings)]))
        files = (path.removesuffix(".py").replace("/", ".") for path in survey.paths if SETTINGS_FILE.fullmatch(path))
        module = named[1] if named else next(files, None)
        checks = project.checks
        if managers and not posixpath.dirname(managers[0]):
            test, origin = "python3 manage.py test --noinput", "manage.py"
            checks |= {"migrations": "python3 manage.py makemigrations --check --dry-run"}
        elif script:
            test, origin = f"python3 {script}", script
        elif module:
            is_above = module.replace(".", "/") + ".py" not in survey.paths and managers
            folder = shlex.quote(posixpath.dirname(managers[0])) if is_above else "."
            test = f"PYTHONPATH={folder} DJANGO_SETTINGS_MODULE={module} python3 -m django test --noinput {folder}"
            origin = f"the settings {module}"
        else:
            return None
        return Commands(setup_command(project), test, origin, checks=checks)

    def launcher(self, script: str, call: re.Match[str]) -> str:
        return f"python3 {script} --through {next(filter(None, call.groups()))}"
