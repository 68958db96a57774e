"""The delivery service: snapshots in, and branches, pull requests and comments out."""

from importlib import import_module

from rebut_delivery.settings import DeliverySettings
from rebut_delivery.snapshot import pack_history, restore_snapshot, take_snapshot
from rebut_repo.workspaces import Workspaces
from rebut_schemas import subjects
from rebut_schemas.commands import Webhook
from rebut_schemas.results import Done, HistoryPacked, Outcome
from rebut_schemas.work import Deliver, DeliveryRequest, PackHistory, ReportStatus, RestoreSnapshot, TakeSnapshot
from rebut_shared.bus import Bus


def attach(bus: Bus, settings: DeliverySettings) -> None:
    bus.reserve.folders.append(settings.cache)
    bus.ahead.append(lambda: import_module("rebut_delivery.deliver"))
    workspaces = Workspaces(settings.cache, bus.blobs)

    # Jinja and httpx load on first use, so that a run starts without waiting for them.
    async def handle(request: DeliveryRequest) -> Outcome:
        match request:
            case TakeSnapshot():
                return await take_snapshot(settings, workspaces, request)
            case RestoreSnapshot():
                return await restore_snapshot(settings, workspaces, request)
            case PackHistory():
                return await pack_history(settings, workspaces, request)
            case Deliver():
                from rebut_delivery.deliver import Deliverer

                ancestors = HistoryPacked(pack=request.history, older=request.older_history)
                return await Deliverer(settings, workspaces, bus.is_cancelled).deliver(request.state, ancestors)
            case ReportStatus():
                from rebut_delivery.status import report_status

                await report_status(settings, bus.exclusive, request.state)
                return Done()

    async def on_webhook(webhook: Webhook) -> None:
        from rebut_delivery.webhooks import handle_webhook

        await handle_webhook(bus, settings, webhook)

    bus.work("delivery", DeliveryRequest, handle)
    bus.consume(subjects.WEBHOOKS, Webhook, on_webhook, concurrency=16)
