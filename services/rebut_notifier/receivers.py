"""The one place that knows Apprise, and that sees an address."""

import asyncio
import logging
import re
import threading
from concurrent.futures import Future

from apprise import Apprise, AppriseAsset, NotifyFormat
from apprise.plugins.workflows import NotifyWorkflows
from pydantic import SecretStr

from rebut_notifier.notices import Notice
from rebut_shared.errors import Outage, RebutError

SEND_SECONDS = 60

# Their complaints quote parts of an address.
for library in ("apprise", "urllib3"):
    logging.getLogger(library).propagate = False


class Receiver:
    def __init__(self, name: str, address: SecretStr) -> None:
        self.name, self._address = name, address
        if not self._apprise():
            next_step = "https://appriseit.com/services/ gives the form of each service's."
            raise RebutError(f"notifier.addresses.{name} is not an address that Apprise can use.", next_step)

    def _apprise(self) -> Apprise:
        # With a time limit of its own or in parallel, Apprise uses threads that Python waits for as it exits.
        asset = AppriseAsset(app_id="Rebut", app_desc="Rebut", image_url_mask="", async_mode=False, service_timeout=0)
        apprise = Apprise(asset=asset)
        if service := Apprise.instantiate(self._address.get_secret_value().strip(), asset):
            apprise.add(service)
        return apprise

    async def send(self, notice: Notice) -> None:
        """Raises Outage unless the service took it."""
        done = Future[None]()
        done.set_running_or_notify_cancel()

        def work() -> None:
            try:
                self._send(notice)
                done.set_result(None)
            except Outage as error:
                done.set_exception(error)
            except Exception as error:
                done.set_exception(Outage(f"Apprise raised {type(error).__name__}."))

        threading.Thread(target=work, daemon=True).start()  # so that no receiver can keep the process alive
        try:
            async with asyncio.timeout(SEND_SECONDS):
                await asyncio.wrap_future(done)
        except TimeoutError:
            raise Outage(f"It did not answer in {SEND_SECONDS} s.") from None

    def _send(self, notice: Notice) -> None:
        apprise = self._apprise()
        # Told that it is text, Apprise would put backslashes into the links for Teams.
        is_teams = any(isinstance(service, NotifyWorkflows) for service in apprise)
        result = apprise.notify(notice.body, notice.title, notice.tone, None if is_teams else NotifyFormat.TEXT)
        if not result:
            status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
            raise Outage(f"It answered {status[1]}." if status else "It cannot be reached, or refused the message.")
