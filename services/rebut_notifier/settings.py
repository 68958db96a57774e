"""The `[notifier]` table."""

from typing import Annotated

from pydantic import BeforeValidator, HttpUrl, SecretStr

from rebut_schemas.base import Name
from rebut_shared.settings import Section, Settings


class Notifications(Section):
    addresses: dict[Annotated[Name, BeforeValidator(lambda name: name.replace("_", "-"))], SecretStr] = {}
    """Apprise addresses, each under a name of your own. Only the names are logged."""
    page: HttpUrl | None = None
    """The web page's address, for links."""


class NotifierSettings(Settings):
    notifier: Notifications = Notifications()
