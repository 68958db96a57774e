"""What a package.json tells: its test steps, its checks and its workspace."""

import json
import re
from collections.abc import Callable, Iterator

from rebut_repo.languages.base import Runner, Survey
from rebut_repo.languages.javascript.linters import find_linters, lints
from rebut_repo.languages.javascript.managers import lock_check
from rebut_repo.languages.javascript.scripts import STEP, split, steps_of
from rebut_repo.languages.manifests import Table, dig, parse

TestStep = tuple[Runner, str]
OTHER_TESTS = re.compile(r"watch|browser|e2e|debug|update|bench")


async def read_package(survey: Survey) -> Table:
    return parse(json.loads, (await survey.read(["package.json"])).get("package.json"))


async def compiler_emits(survey: Survey) -> bool:
    settings = (await survey.read(["tsconfig.json"])).get("tsconfig.json", b"")
    return not re.search(rb'(?m)^[^/\n]*"noEmit"\s*:\s*true', settings)


async def scripted_tests(package: Table, survey: Survey, identify: Callable[[str], TestStep | None]) -> list[TestStep]:
    """The steps that run tests, of the `test` script or else of one that is named like it, each after its builds."""
    scripts, emits = dig(package, "scripts"), await compiler_emits(survey)

    def tests_of(name: str) -> Iterator[TestStep]:
        before: list[str] = []
        for step in steps_of(name, scripts):
            if lints(step, emits):  # a failure would say nothing about the tests
                continue
            if found := identify(step.command):
                yield found[0], " && ".join([*before, found[1]])
            elif step.prepares:
                before.append(step.command)

    others = [name for name in scripts if name.startswith(("test", "unit")) and not OTHER_TESTS.search(name)]
    names = ["test", *sorted(others, key=lambda name: "unit" not in name)]
    return next(filter(None, (list(dict.fromkeys(tests_of(name))) for name in names)), [])


async def checks(survey: Survey) -> dict[str, str]:
    package = await read_package(survey)
    return find_linters(package, survey.paths, await compiler_emits(survey)) | await lock_check(package, survey)


async def inline_scripts(command: str, survey: Survey) -> str:
    scripts = dig(await read_package(survey), "scripts")

    def inline(found: re.Match[str]) -> str:
        steps = split(found[0], scripts)
        kept = (step.command for step in steps if not any(name.startswith("post") for name in step.scripts))
        return found[0].replace(found[0].strip("& "), " && ".join(kept)) if steps and steps[0].scripts else found[0]

    return STEP.sub(inline, command)
