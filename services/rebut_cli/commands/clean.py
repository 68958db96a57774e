"""`rebut clean`."""

from datetime import timedelta
from typing import Annotated

from rich.filesize import decimal
from typer import Option

from rebut_cli.commands import options
from rebut_cli.hosting.cleaning import clean_home
from rebut_cli.hosting.home import Home
from rebut_cli.settings import CliSettings
from rebut_cli.terminal.loop import run_with
from rebut_cli.terminal.output import announce, text
from rebut_repo.cache import clean_cache


def clean(
    keep_days: Annotated[
        float | None,
        Option(metavar="N", help="In place of the setting keep_days, which is 30. The cache keeps at least one day."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Remove what is expired on this machine.

    That is the snapshots, diffs and logs of runs that ended long ago, what the cache has not used for a week, and the
    checkouts of killed processes. Unfinished runs keep all that they need, and every run's record stays.
    """
    settings = CliSettings.load(keep_days=keep_days)
    keep = timedelta(days=settings.keep_days)
    cache = clean_cache(settings.cache, keep.total_seconds())  # first, since a full disk cannot open the store
    home = run_with(Home(settings.home), lambda opened: clean_home(opened, keep))
    news = f"Freed {decimal(home)} in {settings.home} and {decimal(cache)} in {settings.cache}."
    announce(
        text(news if home or cache else "Nothing is expired."), {"freedBytes": {"home": home, "cache": cache}}, as_json
    )
