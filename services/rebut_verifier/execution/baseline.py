"""Runs the base's own suite, and refuses to judge a change where Rebut cannot run the project."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

from rebut_repo.project import TestResult
from rebut_shared.errors import RebutError
from rebut_shared.files import write_atomically
from rebut_shared.releases import adapter
from rebut_shared.wording import count, shorten_middle
from rebut_verifier.change.edits import count_tests
from rebut_verifier.execution.executor import MOST_SECONDS, TERSE, Executor, Tree
from rebut_verifier.execution.messages import error_in, shortage
from rebut_verifier.execution.suite_result import FAILING, NOT_FOUND, SuiteResult

TRIED = "tried"
TOLERATED_SHORTAGE = 1 / 20
"""The share of the base's tests that may lack a service, the network or a package."""
MEND_COMMANDS = (
    "Mend `setup`, `test` or `test_timeout` in rebut.toml, or let `rebut init --model SPEC` try, and commit that."
)
REMEDIES = {
    "service": "The sandbox reaches no service of this machine. Name it under [services] in rebut.toml, as in "
    "`[services.postgres]`, and commit that to the base. Or forward a running one with `grants.ports`.",
    "network": "Tests have no network. Leave those tests out in `test` in rebut.toml, and commit that to the base. If "
    "you trust the repository, set `grants.network` in your own settings.",
    "package": "Make `setup` in rebut.toml install what the tests import, and commit that to the base.",
}


class BaseTestsFail(RebutError):
    """The base's tests ran, and too few of them work here. A run pays no model for that."""


async def take_baseline(executor: Executor, tree: Tree, fresh: bool = False) -> SuiteResult:
    """Every suite on the base, from the cache unless it has to be fresh. Raises if one cannot judge a change."""
    parts = {}
    for suite in executor.project.suites:
        own = executor.narrowed([suite])
        tried = executor.done.pop((own.project.fingerprint, tree.id, TRIED), None)
        parts[suite.name] = tried if tried and not (fresh and tried.cached) else await run_suite(own, tree, fresh)
    executor.follow(baseline := SuiteResult.merged(parts))
    return executor.within_limits(await executor.record(tree, baseline))


async def try_suite(executor: Executor, tree: Tree) -> RebutError | None:
    """Why the executor's one suite does not work on the base. If it does, its result serves the next baseline."""
    key = (executor.project.fingerprint, tree.id, TRIED)
    if not isinstance(executor.memory.get(key), RebutError):
        try:
            executor.done[key] = await run_suite(executor, tree, fresh=False)
            return None
        except RebutError as error:
            executor.memory[key] = error
    failure: RebutError = executor.memory[key]
    return failure


async def run_suite(executor: Executor, tree: Tree, fresh: bool) -> SuiteResult:
    key = sha256(f"{executor.project.fingerprint} {tree.id} {tree.workspace.linked}".encode()).hexdigest()
    file = executor.workspaces.cache / "baselines" / f"{key}.json"
    if not fresh:
        with suppress(OSError, ValueError):
            stored: SuiteResult = adapter(SuiteResult).validate_json(file.read_bytes())
            return replace(stored, cached=True)
    file.unlink(missing_ok=True)
    paths = set(await executor.workspaces.files(tree.workspace))
    async with executor.session(tree.workspace) as session:
        session.manner = TERSE
        suite = await executor.test(session, timeout=None if executor.has_own_limit else MOST_SECONDS, paths=paths)
        gaps = session.refusals()
    # Files are read only where the results do not say how many tests there are.
    unread = [result.id for result in suite.having("unloadable")] if suite.results else paths
    modules = await executor.workspaces.read_many(tree.workspace, list(filter(executor.project.is_test_module, unread)))
    try:
        require_working(suite, {path: count_tests(path, text) for path, text in modules.items()})
    except RebutError as error:
        raise type(error)(f"{error.cause}{gaps}", error.next_step) from None
    if not suite.crashed:
        write_atomically(file, adapter(SuiteResult).dump_json(suite))
    return suite


def require_working(suite: SuiteResult, unreported: Mapping[str, int]) -> None:
    """Raises unless the tests work, or there are none yet. `unreported` counts those in files without results."""
    if not suite.results:
        if any(unreported.values()) or suite.crashed or suite.exit_code in (None, NOT_FOUND):
            raise RebutError(
                f"The tests cannot run on the base commit. {suite.fault or 'None was collected.'} "
                f"`{suite.command}` printed:\n{suite.tail()}\n",
                MEND_COMMANDS,
            )
        return
    failing = suite.having(*FAILING)
    if not suite.having("passed"):
        raise refusal("No test passes on the base commit.", failing or suite.having("skipped"))
    lacking = [result for result in failing if shortage(result.message)]
    lost, total = (sum(unreported.get(each.id, 1) for each in tests) for tests in (lacking, suite.results.values()))
    if lost > total * TOLERATED_SHORTAGE:
        raise refusal(f"{lost:,} of the base commit's {count(total, 'test')} cannot run here.", lacking)


def refusal(cause: str, results: list[TestResult]) -> BaseTestsFail:
    """Adds the commonest error among the results, and its remedy."""
    errors = [shorten_middle(error_in(result.message), 600) for result in results]
    [(error, times)] = Counter(errors).most_common(1)
    example = results[errors.index(error)]
    return BaseTestsFail(
        f"{cause} The commonest cause ({count(times, 'time')}, as in {example.id}):\n{error}\n",
        REMEDIES.get(shortage(example.message) or "", MEND_COMMANDS),
    )
