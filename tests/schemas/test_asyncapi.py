import json
import os
import subprocess

import pytest

from schemas.generate import FOLDER, asyncapi
from tests.support.programs import npm_package

PARSE = """
const { Parser, fromFile } = require("@asyncapi/parser");
fromFile(new Parser(), process.argv[1]).parse().then(({ document, diagnostics }) => console.log(JSON.stringify({
  faults: diagnostics.filter((each) => each.severity < 2).map((each) => `${each.path.join(".")}: ${each.message}`),
  messages: document?.allMessages().map((message) => message.name()),
})));
"""


@pytest.mark.cluster
def test_the_official_parser_finds_no_fault():
    env = {**os.environ, "NODE_PATH": npm_package("@asyncapi/parser@3.6.6")}
    parsed = json.loads(subprocess.check_output(["node", "-e", PARSE, FOLDER / "asyncapi.yaml"], env=env))
    assert parsed["faults"] == []
    assert parsed["messages"] == [f"rebut.{kind}" for kind in asyncapi()["channels"]["events"]["messages"]]
