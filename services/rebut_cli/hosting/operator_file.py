"""The operator's file as a whole. A service passes over the keys of the others, so only here can a stray be told."""

from typing import get_args

from rebut_cli.settings import CliSettings, settings_class
from rebut_notifier.settings import NotifierSettings
from rebut_schemas.base import Service
from rebut_shared.errors import RebutError
from rebut_shared.keys import stray_keys
from rebut_shared.settings import Settings, operator_file, read_operator_file


def settings_classes() -> list[type[Settings]]:
    from rebut_cli.hosting.cluster.settings import ClusterSettings

    return [CliSettings, ClusterSettings, NotifierSettings, *map(settings_class, get_args(Service))]


def refuse_stray_keys() -> None:
    written = read_operator_file()
    # A cluster's settings bring the bus with them, which is slow to import.
    has_more = written and stray_keys(written, CliSettings, NotifierSettings, *map(settings_class, get_args(Service)))
    if has_more and (faults := stray_keys(written, *settings_classes())):
        raise RebutError(f"{operator_file()} is wrong: {' '.join(faults)}", "docs/settings.md lists the settings.")
