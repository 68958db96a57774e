"""The packages that a project's other tools install for its tests: tox, nox, Hatch, Pipenv and its CI."""

import posixpath
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rebut_repo.languages.manifests import Table, dig, parse, parse_ini, strings

SCRIPTS = re.compile(
    r"tox\.toml|hatch\.toml|noxfile\.py|Pipfile|Makefile|[jJ]ustfile"
    r"|(\.github/workflows/[^/]+|\.gitlab-ci|\.circleci/config|\.travis|azure-pipelines)\.ya?ml"
)
REQUIREMENT = re.compile(r"([A-Za-z][\w.-]*)(\[[\w,. -]*\])? *(?:[<>=!~]=? *\d[\w.*, <>=!~]*)?(?:;[^{}$]*)?")
FILE = re.compile(r"(?:-r|--requirement)[ =]*(?:\{tox_?(?:inidir|root)\}/|\./)?([\w./-]+)")
INSTALL_COMMAND = re.compile(r"\bpip3? +install +((?:\\\n|[^\n;&|#])*)")
STRINGS = r"""((?:"[^"\n]*"|'[^'\n]*'|[^"')\]])*)"""
NOX_CALL, TESTS_REQUIRE = re.compile(rf"\.install\({STRINGS}"), re.compile(rf"tests_require *= *[\[(]{STRINGS}")
QUOTED = re.compile(r"""(["'])(.*?)\1""")
FOR_TESTS = re.compile(r"(?<![a-z])(test(s|ing)?|pytest)(?![a-z])")
FOR_DEVELOPMENT = re.compile(r"(?<![a-z])dev(el|elop|elopment)?(?![a-z])")
MODULES = {"beautifulsoup4": "bs4", "pillow": "pil", "scikit_learn": "sklearn", "djangorestframework": "rest_framework"}
"""Of well-known packages that are imported by quite another name."""


class Elsewhere(NamedTuple):
    """Each is a requirement, or `-r` joined to a path."""

    always: list[str]
    """What every test environment gets."""
    sometimes: list[str]
    """What any environment, session or job gets, be it for tests or not."""

    @classmethod
    def of(cls, texts: Mapping[str, str], pyproject: Table) -> "Elsewhere":
        def toml(name: str) -> Table:
            return parse(tomllib.loads, texts.get(name, "").encode())

        tool = dig(pyproject, "tool")
        old_tox = texts.get("tox.ini") or str(dig(tool, "tox").get("legacy_tox_ini", ""))
        sections, tox = parse(parse_ini, old_tox.encode()), toml("tox.toml") or dig(tool, "tox")
        hatch = dig(toml("hatch.toml"), "envs") or dig(tool, "hatch", "envs")
        always = [*lines(dig(sections, "testenv").get("deps", "")), *strings(dig(tox, "env_run_base"), "deps")]
        for name in for_tests(list(hatch)) or ["default"]:
            always += strings(dig(hatch, name), "dependencies") + strings(dig(hatch, name), "extra-dependencies")
        pdm = dig(tool, "pdm", "dev-dependencies")
        always += [each for name in for_tests(list(pdm)) for each in strings(pdm, name)]
        always += [*strings(dig(tool, "uv"), "dev-dependencies"), *dig(toml("Pipfile"), "packages")]
        always += lines(dig(parse(parse_ini, texts.get("setup.cfg", "").encode()), "options").get("tests_require", ""))
        always += arguments(TESTS_REQUIRE, texts.get("setup.py", ""))

        sometimes = [line.rpartition(": ")[2] for each in sections.values() for line in lines(each.get("deps", ""))]
        sometimes += listed(dig(tox, "env"), "deps") + listed(hatch, "dependencies extra-dependencies")
        sometimes += dig(toml("Pipfile"), "dev-packages")
        sometimes += arguments(NOX_CALL, texts.get("noxfile.py", ""))
        for name in filter(SCRIPTS.fullmatch, texts):
            commands = " ".join(INSTALL_COMMAND.findall(texts[name]))
            sometimes += [word.strip("\"'") for word in commands.replace("-r ", "-r").split()]
        return cls(installable(always), installable(always + sometimes))


def for_tests(names: list[str]) -> list[str]:
    """Of some extras, groups or files, the plainest one for tests, or else for development. Of 36 and 39, it is 39."""
    fitting = list(filter(FOR_TESTS.search, names)) or list(filter(FOR_DEVELOPMENT.search, names))
    return sorted(sorted(fitting, reverse=True), key=len)[:1]


def lines(text: str) -> list[str]:
    return [line.partition("#")[0].strip(" \t\r\\") for line in text.splitlines()]


def listed(table: Table, keys: str) -> list[str]:
    """What a table's environments list under these keys."""
    return [each for name in table for key in keys.split() for each in strings(dig(table, name), key)]


def quoted(text: str) -> list[str]:
    return [word for _, word in QUOTED.findall(text)]


def arguments(call: re.Pattern[str], text: str) -> list[str]:
    """The literal strings in such calls."""
    found = [word for each in call.findall(text) for word in quoted(each)]
    return [before + word if before == "-r" else word for before, word in zip(["", *found], found, strict=False)]


def installable(words: Iterable[str]) -> list[str]:
    """Leaves out options, addresses, and whatever only its own tool could expand."""
    found = []
    for word in words:
        if file := FILE.fullmatch(word):
            found.append(f"-r{posixpath.normpath(file[1])}")
        elif REQUIREMENT.fullmatch(word):
            found.append(word)
    return list(dict.fromkeys(found))


def name_of(requirement: str) -> str:
    return re.sub(r"[-.]", "_", re.split(r"[^\w.-]", requirement.strip())[0].lower())


def provides(requirement: str, modules: set[str]) -> bool:
    """Whether it is likely to hold one of these modules, whose names are in lower case."""
    name = name_of(requirement)
    return bool(modules & {name, MODULES.get(name), re.sub(r"^py(thon_)?|_(py|python|binary)$", "", name)})
