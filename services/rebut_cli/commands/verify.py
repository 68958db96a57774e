"""`rebut verify`."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from rebut_cli.commands import options
from rebut_cli.terminal.plain import show_progress
from rebut_repo.git import has_uncommitted_work
from rebut_schemas.evidence import DELIVERABLE, Declarations, Evidence
from rebut_shared.errors import RebutError
from rebut_shared.files import write_atomically


def verify(
    repo: Annotated[Path, Option(metavar="DIR", help="The git repository.")] = Path(),
    base: options.Base = None,
    head: Annotated[str | None, Option(metavar="REF", help="The change. HEAD by default.")] = None,
    uncommitted: Annotated[
        bool, Option("--uncommitted", help="Take the working tree as the change, new files included.")
    ] = False,
    expect_change: options.ExpectChange = None,
    preserves_behaviour: Annotated[
        bool, Option("--preserves-behaviour", help="Docs, a refactor or a version bump: no test has to fail first.")
    ] = False,
    adds_tests: Annotated[
        bool, Option("--adds-tests", help="No source changes, and the new tests catch mutants that the old ones miss.")
    ] = False,
    steadies: Annotated[
        list[str] | None, Option(metavar="GLOB", help="A test that failed at random and no longer does. Repeatable.")
    ] = None,
    faster: Annotated[
        str | None, Option(metavar="COMMAND", help="The base's benchmark, a fixed amount of work, takes less time.")
    ] = None,
    untestable: Annotated[
        bool, Option("--untestable", help="Styles, prose, or no test runner: the change passes as not verified.")
    ] = False,
    probe: Annotated[
        list[str] | None, Option(metavar="COMMAND", help="Show what it prints before and after. Repeatable.")
    ] = None,
    waive: Annotated[
        list[str] | None, Option(metavar="ID", help="A finding that you have ruled harmless. Repeatable.")
    ] = None,
    evidence: Annotated[Path | None, Option(metavar="FILE", help="Check this evidence file's claims again.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A rebut.toml to use in place of the base's.")] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Where to write the evidence file.")] = None,
    github_annotations: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write workflow commands, for the job to print.")
    ] = None,
    gitlab_annotations: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write a Code Quality report.")
    ] = None,
    sandbox: options.Sandbox = None,
    no_mutation: Annotated[bool, Option("--no-mutation", help="Do not try mutants of the change.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print the report as Markdown.")] = False,
    json: Annotated[bool, Option("--json", help="Print the evidence as one JSON document.")] = False,
) -> None:
    """Check that a change does what it says, with no model. Exits 1 if it is unproven or refuted."""
    from rebut_verifier import evidence_file, standalone
    from rebut_verifier.settings import VerifierSettings

    if json and markdown:
        raise RebutError("--json and --markdown both want standard output.", "Use --markdown with --output FILE.")
    if uncommitted and head:
        raise RebutError("--uncommitted and --head both name the change.", "Leave one of them out.")
    if any(not words.strip() for words in (*(steadies or []), *(probe or []), faster) if words is not None):
        raise RebutError("--steadies, --faster or --probe was given an empty value.", "Name a test or a command.")
    declarations = Declarations(
        expect_change=expect_change or [],
        preserves_behaviour=preserves_behaviour,
        untestable=untestable,
        adds_tests=adds_tests,
        steadies=steadies or [],
        faster=faster or "",
        probes=probe or [],
        waived_findings=waive or [],
    )
    if untestable and (preserves_behaviour or declarations.claims):
        raise RebutError("--untestable says that no test can show the change, so no other claim can go with it.")
    claimed = evidence_file.read(evidence) if evidence else None
    if claimed:
        if declarations != Declarations():
            raise RebutError("With --evidence, the declarations come from the file.", "Leave the other ones out.")
        base, head, declarations = base or claimed.base, head or claimed.head, claimed.declarations
    settings = VerifierSettings.load(sandbox=sandbox)
    if no_mutation or claimed:
        settings.verifier.mutation_seconds = 0
    if not (head or uncommitted) and asyncio.run(has_uncommitted_work(repo)):
        print("rebut: Your uncommitted work is left out. --uncommitted takes it in.", file=sys.stderr)

    show_progress()
    recipe = claimed.recipe if claimed else ""
    found = asyncio.run(
        standalone.verify_uncommitted(settings, repo, base, declarations, config, recipe)
        if uncommitted
        else standalone.verify_branch(settings, repo, base, head or "HEAD", declarations, config, recipe)
    )
    if claimed:
        found.broken_claims = evidence_file.broken_claims(claimed, found)
        found.reasons.append(f"{'Not every' if found.broken_claims else 'Every'} claim of {evidence} holds.")
    output = output or standalone.evidence_path(settings, found)
    evidence_file.write(found, output)
    if github_annotations or gitlab_annotations:
        _annotate(github_annotations, gitlab_annotations, found)
    if json:
        print(found.model_dump_json(indent=2))
    else:
        _report(found, markdown)
        print(f"\nEvidence: {output}\nLogs, by their hashes: {standalone.logs_folder(settings)}", file=sys.stderr)
    raise Exit(0 if found.verdict in DELIVERABLE and not found.broken_claims else 1)


def _report(evidence: Evidence, markdown: bool) -> None:
    from rebut_cli.terminal.output import console
    from rebut_verifier import report

    if markdown:
        print(report.markdown(evidence), end="")
    else:
        console().print(report.terminal(evidence))


def _annotate(github: Path | None, gitlab: Path | None, evidence: Evidence) -> None:
    from rebut_cli.ci import annotations

    for file, form in ((github, annotations.github), (gitlab, annotations.gitlab)):
        try:
            if file:
                write_atomically(file, form(evidence).encode())
        except OSError as error:
            raise RebutError(
                f"Cannot write {file}: {error.strerror}.", "Name another file for the annotations."
            ) from None
