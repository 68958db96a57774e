"""Git, with nothing that a repository or a user's configuration can make it run or rewrite."""

import asyncio
import os
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from rebut_shared.disk import SYMPTOMS, no_space
from rebut_shared.errors import RebutError

CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.autocrlf": "false",
    "core.fsync": "objects,reference",
    "core.quotePath": "false",
    "credential.helper": "",
    "protocol.ext.allow": "never",
    "submodule.recurse": "false",
    "commit.gpgSign": "false",
    "log.showSignature": "false",
    "color.ui": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # The ownership check guards against the settings above, and in a CI container the owner always differs.
    "safe.directory": "*",
}
ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
INHERITED = {
    *("PATH", "TMPDIR", "GIT_EXEC_PATH", "GIT_SSL_CAINFO", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
}
PRINTS_DIFFS = {"diff", "diff-tree", "diff-index", "log", "show"}
NO_SPACE = (*SYMPTOMS, "Out of diskspace")

Environment = Mapping[str, str] | None


class GitError(RebutError):
    """Git ran, and failed."""

    def __init__(self, repo: Path, command: str, exit_code: int, stderr: bytes) -> None:
        self.exit_code = exit_code
        self.stderr = stderr.decode(errors="replace").strip()[-2000:]
        if "not a git repository" in self.stderr or "cannot change to" in self.stderr:
            super().__init__(f"{repo} is not a git repository.", "Name one with --repo, or run `git init` and commit.")
        else:
            super().__init__(f"`git {command}` failed in {repo}: {self.stderr or f'exit code {exit_code}'}")


async def git(
    repo: Path, *args: str, stdin: bytes | AsyncIterable[bytes] | None = None, env: Environment = None
) -> bytes:
    """The command's exact output."""
    async with git_stream(repo, *args, stdin=stdin, env=env) as output:
        return await output.read()


async def git_text(repo: Path, *args: str, stdin: bytes | None = None, env: Environment = None) -> str:
    """For output of one line, such as an object's id."""
    return os.fsdecode(await git(repo, *args, stdin=stdin, env=env)).strip()


async def git_names(repo: Path, *args: str, stdin: bytes | None = None, env: Environment = None) -> list[str]:
    """For output that `-z` separates."""
    return os.fsdecode(await git(repo, *args, stdin=stdin, env=env)).split("\0")[:-1]


@asynccontextmanager
async def git_stream(
    repo: Path, *args: str, stdin: bytes | AsyncIterable[bytes] | None = None, env: Environment = None
) -> AsyncIterator[asyncio.StreamReader]:
    """For output too large to hold. Read it to its end."""
    if args[0] in PRINTS_DIFFS:
        args = (args[0], "--no-ext-diff", "--no-textconv", *args[1:])
    options = [word for name, value in CONFIG.items() for word in ("-c", f"{name}={value}")]
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *("git", "-C", str(repo), *options, *args),
            stdin=asyncio.subprocess.DEVNULL if stdin is None else pipe,
            stdout=pipe,
            stderr=pipe,
            env={**inherited, **ENVIRONMENT, **(env or {})},
        )
    except FileNotFoundError:
        raise RebutError("git is not installed.", "Install git 2.38 or later.") from None
    assert process.stdout
    assert process.stderr
    feeding = asyncio.create_task(feed(process.stdin, stdin))
    errors = asyncio.create_task(process.stderr.read())
    try:
        yield process.stdout
        await feeding
        if exit_code := await process.wait():
            command = next((word for word in args if word.replace("-", "").isalpha() and word[0] != "-"), args[0])
            error = GitError(repo, command, exit_code, await errors)
            # A forge's full disk is not ours.
            own = [line for line in error.stderr.splitlines() if not line.startswith("remote:")]
            raise no_space(repo) if any(symptom in line for line in own for symptom in NO_SPACE) else error
    finally:
        feeding.cancel()
        errors.cancel()
        if process.returncode is None:
            process.kill()
            await process.stdout.read()
            await process.wait()


async def feed(pipe: asyncio.StreamWriter | None, data: bytes | AsyncIterable[bytes] | None) -> None:
    """Writes a process's standard input. A process that stops reading says why in its exit code."""
    if pipe is None or data is None:
        return
    try:
        with suppress(ConnectionError):
            if isinstance(data, bytes):
                pipe.write(data)
            else:
                async for piece in data:
                    pipe.write(piece)
                    await pipe.drain()
    finally:
        pipe.close()


async def resolve(repo: Path, ref: str) -> str:
    """The commit that a branch, tag or id names."""
    try:
        return await git_text(repo, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    except GitError:
        if not await git(repo, "rev-list", "--all", "--max-count=1"):
            raise RebutError(f"{repo} has no commits.", "Commit the project's files first.") from None
        raise RebutError(
            f"{repo} has no branch, tag or commit named {ref!r}.", "Check the name, or fetch it first."
        ) from None


async def merge_base(repo: Path, base: str, head: str) -> str:
    """The commit at which `head` left `base`."""
    commits = await resolve(repo, base), await resolve(repo, head)
    try:
        return await git_text(repo, "merge-base", *commits)
    except GitError:
        raise RebutError(
            f"{base} and {head} have no commit in common in {repo}.",
            "If the clone is shallow, fetch more of it: `git fetch --deepen=100`, or `fetch-depth: 0` in CI.",
        ) from None


async def default_branch(repo: Path) -> str:
    """The origin's, or else one with a usual name, or else the one that is checked out."""
    with suppress(GitError):
        return await git_text(repo, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    branches = (await git_text(repo, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads")).split("\n")
    usual = next((name for name in ("main", "master", "trunk") if name in branches), None)
    return usual or await git_text(repo, "branch", "--show-current") or "HEAD"


async def fork_point(repo: Path, base: str | None, head: str) -> str:
    """The commit at which `head` left `base`, or the default branch."""
    return await merge_base(repo, base or await default_branch(repo), head)


async def has_uncommitted_work(repo: Path) -> bool:
    if await git_text(repo, "rev-parse", "--is-inside-work-tree") != "true":
        return False
    # `status` would run the repository's clean filters, and git has no switch for all of them.
    names = await git_names(repo, "config", "--list", "--name-only", "-z")
    blanks = [f"--config-env={name}=BLANK" for name in names if name.startswith("filter.")]
    return bool(await git(repo, *blanks, "status", "--porcelain", "--ignore-submodules=all", env={"BLANK": ""}))
