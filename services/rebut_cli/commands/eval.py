"""`rebut eval`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Exit, Option

from rebut_cli.commands import options
from rebut_cli.evaluation.scores import Configuration
from rebut_cli.evaluation.tasks import read_tasks
from rebut_cli.settings import Flags
from rebut_cli.terminal import inputs
from rebut_cli.terminal.loop import run_with
from rebut_cli.terminal.output import console, line, show, text
from rebut_shared.errors import RebutError
from rebut_shared.wording import count


def eval_(
    tasks_file: Annotated[Path, Argument(metavar="TASKS.jsonl", help="Rebut's tasks, or SWE-bench instances.")],
    configuration: Annotated[
        list[str] | None, Option(metavar="NAME", help="alone, verifier, debate or mixed. Repeatable.")
    ] = None,
    output: Annotated[Path, Option(metavar="DIR", help="For results. Name it again to resume.")] = Path("rebut-eval"),
    jobs: Annotated[int, Option(metavar="N", min=1, help="Attempts at once.")] = 1,
    model: options.Model = None,
    challenger_model: options.ChallengerModel = None,
    dollars: options.Dollars = None,
    tokens: options.Tokens = None,
    minutes: options.Minutes = None,
    sandbox: options.Sandbox = None,
    as_json: options.Json = False,
) -> None:
    """Measure on your own tasks whether debate pays. The budget is for each attempt.

    Exits 1 if an attempt could not be judged; the same command tries it again.
    """
    from rich.progress import Progress

    from rebut_cli.evaluation.evaluation import Evaluation
    from rebut_cli.evaluation.report import table

    tasks, flags = read_tasks(tasks_file), _with_models(inputs.flags(model, challenger_model, sandbox))
    chosen = _configurations(configuration, flags)
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RebutError(f"Cannot keep results in {output}: {error.strerror}.", "Name another --output.") from error
    evaluation = Evaluation(
        tasks, chosen, tasks_file.parent, output.resolve(), flags, inputs.budget(dollars, tokens, minutes)
    )

    stderr, total = console(stderr=True), len(tasks) * len(chosen)
    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        attempts = bar.add_task("Attempts", total=total)

        def progress(name: str, outcome: str) -> None:
            bar.advance(attempts)
            stderr.print(line(f"[{bar.tasks[0].completed:.0f}/{total}] {name}: {outcome}"))

        report = run_with(nullcontext(), lambda _: evaluation.run(jobs, progress))

    if as_json:
        print(report.model_dump_json(indent=2))
    elif report.summaries:
        recorded = " The replies were recorded." if report.recorded else ""
        closing = f"\n{count(report.summaries[0].tasks, 'task')}.{recorded} The chart and predictions are in {output}."
        show(console(), table(report), text(closing))
    raise Exit(1 if report.unfinished else 0)


def _with_models(flags: Flags) -> Flags:
    """Names the operator's models where no flag does. A fallback would blur the comparison, so none is taken."""
    from rebut_cli.hosting.single_process import specialist_settings

    settings = specialist_settings(flags)
    chains = {"model": settings.model, "challenger_model": settings.challenger_model}
    if not settings.model:
        raise RebutError("No model is named for all roles.", "Give --model.")
    return {name: chain if isinstance(chain, str) else chain[0] for name, chain in chains.items() if chain} | flags


def _configurations(names: list[str] | None, flags: Flags) -> list[Configuration]:
    """Those that are named, or else all that the models allow."""
    known, can_mix = get_args(Configuration), "challenger_model" in flags
    if unknown := [name for name in names or [] if name not in known]:
        raise RebutError(f"There is no configuration named {unknown[0]}.", f"Choose from {', '.join(known)}.")
    if "mixed" in (names or []) and not can_mix:
        raise RebutError("The mixed configuration needs a second model.", "Give --challenger-model.")
    return [name for name in known if (name in names if names else can_mix or name != "mixed")]
