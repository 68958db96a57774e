"""The browsers' sign-ins that have ended, kept here because every gateway must know of them, for good."""

from datetime import UTC, datetime

from rebut_schemas.queries import CheckSignIn, EndSignIn, SignInFound
from rebut_shared.store import Store


async def answer(store: Store, query: CheckSignIn | EndSignIn) -> SignInFound:
    log = f"signed-out.{query.id}"  # no run's name has a dot
    if isinstance(query, EndSignIn):
        await store.append(log, 1, f'"{datetime.now(UTC).isoformat()}"')
    return SignInFound(has_ended=bool(await store.read(log)))
