"""What a person typed and the run did not take. It is kept in a file, and they are told where."""

import sys
import tempfile

from rebut_cli.client.base import Steering
from rebut_cli.terminal.spec_file import write_spec
from rebut_schemas.commands import AnswerRun, ApproveRun


def keep(words: str, suffix: str = ".txt") -> None:
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", errors="replace", prefix="rebut-unsent-", suffix=suffix, delete=False
    ) as file:
        file.write(words)
    print(f"What you typed is kept in {file.name}", file=sys.stderr)


def keep_command(command: Steering) -> None:
    if isinstance(command, AnswerRun):
        keep(command.text)
    elif isinstance(command, ApproveRun) and command.spec:
        keep(write_spec(command.spec, command.revision), ".yaml")
