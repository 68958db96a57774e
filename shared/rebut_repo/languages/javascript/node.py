"""Which Node.js a project runs on."""

import json
import re

from rebut_repo.languages.base import Survey
from rebut_repo.languages.javascript.ci import tested_majors
from rebut_repo.languages.manifests import dig, parse
from rebut_repo.languages.toolchains import Toolchain, Version, choose, here_and_above, missing, numbers

PLACES = (
    *("~/.nvm/versions/node/*/bin/node", "$NVM_DIR/versions/node/*/bin/node", "~/.volta/tools/image/node/*/bin/node"),
    *("~/.local/share/fnm/node-versions/*/installation/bin/node", "~/.nodenv/versions/*/bin/node"),
    *("~/.local/share/mise/installs/node/*/bin/node", "~/.asdf/installs/nodejs/*/bin/node"),
    *("$RUNNER_TOOL_CACHE/node/*/*/bin/node", "/usr/local/n/versions/node/*/bin/node", "/usr/bin/node"),
)
NAMING = {
    ".nvmrc": r"^\s*v?(\d[\d.]*|lts/\w+)",
    ".node-version": r"^\s*v?(\d[\d.]*|lts/\w+)",
    ".tool-versions": r"^node(?:js)?\s+(\d[\d.]*)",
    "package.json": r'"volta"\s*:\s*\{[^}]*"node"\s*:\s*"(\d[\d.]*)',
}
RELEASES = {"lts/gallium": "16", "lts/hydrogen": "18", "lts/iron": "20", "lts/jod": "22", "lts/krypton": "24"}


async def toolchain(survey: Survey) -> Toolchain | None:
    naming = here_and_above(NAMING)
    contents = await survey.read(naming)
    texts = {name: content.decode("utf-8-sig", "replace") for name, content in contents.items()}
    found = (re.search(NAMING[name.rpartition("/")[2]], texts.get(name, ""), re.MULTILINE) for name in naming)
    named = next((numbers(RELEASES.get(match[1].lower(), match[1])) for match in found if match), ())
    engines = str(dig(parse(json.loads, contents.get("package.json")), "engines").get("node", ""))
    if not named and (tested := await tested_majors(survey)):
        # `engines` is for a package's users. Its own tools often need one of the releases that CI runs them on.
        choice = choose(
            "node", survey.which("node"), PLACES, (), lambda each: each[0] in tested and allows(engines, each)
        )
        if choice:
            return choice.toolchain
    if not named and not engines:
        return None
    for wanted in (named, named[:1]):
        choice = choose("node", survey.which("node"), PLACES, wanted, lambda each: allows(engines, each))
        if not choice:
            raise missing("Node.js", engines or ".".join(map(str, named)))
        if choice.is_named:
            return choice.toolchain
    return choice.toolchain if choice else None


def allows(engines: str, version: Version) -> bool:
    """Whether the version lies in a range, as npm writes them."""

    def holds(operator: str, bound: Version) -> bool:
        cut = version[: len(bound)]
        fixed = {"^": 1, "~": 2, "~>": 2}.get(operator, len(bound))
        within = cut >= bound and cut[:fixed] == bound[:fixed]
        return {">=": cut >= bound, ">": cut > bound, "<=": cut <= bound, "<": cut < bound}.get(operator, within)

    ranges = (re.sub(r"(\S+) +- +", r">=\1 <=", each) for each in engines.split("||"))
    clauses = (re.findall(r"([<>=~^]*)\s*v?(\d\S*)", each) for each in ranges)
    return any(all(holds(operator, numbers(bound)) for operator, bound in each) for each in clauses)
