"""Connects the specialists to the bus: a queue for each built-in role, and one for a repository's own."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from rebut_repo.workspaces import Workspaces
from rebut_schemas import subjects
from rebut_schemas.replies import REPLY_TO
from rebut_schemas.results import Outcome, SeatsListed
from rebut_schemas.work import ListSeats, SpecialistRequest, TakeTurn
from rebut_shared.bus import Bus
from rebut_shared.errors import RebutError
from rebut_specialist.engines.choice import Engines, warm
from rebut_specialist.replies import whole_schema
from rebut_specialist.repo_guide import RepoGuides
from rebut_specialist.roles import role_names
from rebut_specialist.settings import SpecialistSettings
from rebut_specialist.turn.attempt import take_turn


def attach(bus: Bus, settings: SpecialistSettings, roles: Mapping[str, Bus] | None = None) -> None:
    """Serves every role on `bus`, or else those in `roles`, each on its own connection."""
    bus.reserve.folders.append(settings.cache)
    for own in (roles or {}).values():
        own.reserve = bus.reserve
    workspaces = Workspaces(settings.cache, bus.blobs)
    guides, engines = RepoGuides(workspaces, settings), Engines(settings)

    def warm_up() -> None:
        with suppress(RebutError):  # the turn that needs the model will report it
            warm(engines.of_roles(roles))

    async def handle(own: Bus, request: TakeTurn | ListSeats) -> Outcome:
        await workspaces.open(request.workspace)  # a lost blob must show before a model is paid
        guide = await guides.of(request.workspace)
        if isinstance(request, ListSeats):
            settings.refuse_unknown_roles(guide.team_roles)
            return SeatsListed(seats=guide.seats())
        return await take_turn(request, guide, workspaces, engines, own.spending_of(request).write)

    for role, own in (roles or dict.fromkeys([*role_names(), subjects.TEAM], bus)).items():
        own.work("specialist", SpecialistRequest, partial(handle, own), role, settings.turns_per_role, paid=True)
    bus.ahead += [warm_up, *(partial(whole_schema, task) for task in REPLY_TO)]
