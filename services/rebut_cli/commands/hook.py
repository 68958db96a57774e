"""`rebut hook`."""

import asyncio
import json
import sys

from rebut_cli.commands import options
from rebut_cli.hook import StopEvent, respond
from rebut_cli.terminal.inputs import checking, read_text
from rebut_repo.git import GitError
from rebut_schemas.evidence import Declarations
from rebut_shared.errors import RebutError
from rebut_shared.wording import one_line
from rebut_verifier.settings import VerifierSettings


def hook(
    base: options.Base = None, expect_change: options.ExpectChange = None, sandbox: options.Sandbox = None
) -> None:
    """A coding agent's stop hook. It sends the agent back while the working tree is refuted or has a finding.

    Reads the agent's JSON on standard input, and answers in JSON. It never exits 2, which would send the agent back.
    """
    try:
        with checking("The hook's input", "It takes a JSON object, with the agent's folder as `cwd`."):
            event = StopEvent.model_validate_json(("" if sys.stdin.isatty() else read_text("-")) or "{}")
        settings = VerifierSettings.load(sandbox=sandbox)
        settings.verifier.mutation_seconds = 0  # mutants only advise
        output = asyncio.run(respond(event, settings, base, Declarations(expect_change=expect_change or [])))
    except RebutError as error:
        is_elsewhere = isinstance(error, GitError) and "not a git repository" in error.stderr
        output = {} if is_elsewhere else {"systemMessage": one_line(f"Rebut did not verify this change. {error}")}
    print(json.dumps(output))
