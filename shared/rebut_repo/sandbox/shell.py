"""A sandbox that stays up between a role's commands, since making one takes ten times as long as a short command.

Each command still gets a new process, and leaves none behind. But it could tamper with the shell, and so with what
later commands seem to print. The verifier therefore never uses one.
"""

import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

from rebut_repo.sandbox.process import Execution, Process

# `kill -1` reaches every process in sight, so the loop runs only as the first child of a new process namespace.
LOOP = r"""
[ $$ = 2 ] || exit 1
while IFS= read -r -d '' mark && IFS= read -r -d '' command; do
  (cd "$PWD" && exec "$BASH" -c "$command") </dev/null 2>&1
  status=$?
  kill -9 -1
  printf '%s%03d' "$mark" "$status"
done 2>/dev/null
"""
PROGRAM = ("/bin/bash", "-c", LOOP)


class Shell:
    """For one command at a time. Whoever makes it closes it."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._made_from: object = None

    async def execute(
        self, command: str, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], timeout: float, memory_mb: int
    ) -> Execution:
        """`argv` starts PROGRAM in a sandbox."""
        if not (self._process and self._process.is_alive and self._made_from == (argv, env)):
            await self.close()
            self._process, self._made_from = await Process.start(argv, cwd, env, listens=True), (argv, env)
        mark = secrets.token_hex(16)
        self._process.tell(f"{mark}\0{command}\0".encode(errors="replace"), mark.encode())
        return await self._process.finish(timeout, memory_mb)

    async def close(self) -> None:
        if self._process:
            await self._process.kill()
        self._process = None
