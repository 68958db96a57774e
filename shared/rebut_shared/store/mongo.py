"""The store in MongoDB, for a cluster. Motor is used here and nowhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Self

from motor.motor_asyncio import AsyncIOMotorClient
from pymongo import ASCENDING, DESCENDING, IndexModel, WriteConcern
from pymongo.errors import ConfigurationError, DuplicateKeyError, PyMongoError

from rebut_shared.errors import Outage, RebutError
from rebut_shared.store.base import Card

NEWEST_FIRST = [("created", DESCENDING), ("_id", ASCENDING)]

# A step is acted on as soon as it is stored, so it must outlive a crash and a change of primary.
DURABLE: dict[str, Any] = {"w": "majority", "journal": True, "readPreference": "primary"}
# Asked for a majority, MongoDB 8 leaves the wait for the journal to replication, which a lone server does not have.
DURABLE_ALONE = WriteConcern(w=1, j=True)


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except PyMongoError as error:
        cause = str(error).partition(", Timeout: ")[0]  # a dump of the driver's topology follows
        raise Outage(f"MongoDB is not available ({cause:.200}).", "Check it, and REBUT_MONGODB__URL.") from error


class MongoStore:
    def __init__(self, client: AsyncIOMotorClient[dict[str, Any]], name: str) -> None:
        self._client = client
        self._entries = client.get_default_database("rebut")[f"{name}.entries"]
        self._cards = client.get_default_database("rebut")[f"{name}.cards"]

    @classmethod
    async def open(cls, url: str, name: str) -> Self:
        """Connects to the database that `url` names. `name` keeps one service's logs apart from another's."""
        try:
            store = cls(AsyncIOMotorClient(url, tz_aware=True, serverSelectionTimeoutMS=5000, **DURABLE), name)
        except (ConfigurationError, ValueError):  # their messages may quote the password
            raise RebutError(
                "REBUT_MONGODB__URL is not a connection string.", "Give mongodb://HOST/DATABASE."
            ) from None
        try:
            with _outages():
                hello = await store._client.admin.command("hello")
                if "setName" not in hello and hello.get("msg") != "isdbgrid":
                    store._entries = store._entries.with_options(write_concern=DURABLE_ALONE)
                await store._entries.create_index(["log", "sequence"], unique=True)
                await store._cards.create_indexes([IndexModel(NEWEST_FIRST), IndexModel(["tags", *NEWEST_FIRST])])
        except Outage:
            await store.close()
            raise
        return store

    async def append(self, log: str, sequence: int, entry: str) -> bool:
        with _outages():
            try:
                await self._entries.insert_one({"log": log, "sequence": sequence, "entry": entry})
            except DuplicateKeyError:
                return False
        return True

    async def read(self, log: str, after: int = 0) -> list[str]:
        found = self._entries.find({"log": log, "sequence": {"$gt": after}}).sort("sequence")
        with _outages():
            return [document["entry"] for document in await found.to_list(None)]

    async def file(self, card: Card) -> None:
        older = {"_id": card.log, "sequence": {"$lte": card.sequence}}
        with _outages():
            try:
                await self._cards.replace_one(older, asdict(card), upsert=True)
            except DuplicateKeyError:  # the card on file is newer, or another writer has only just filed the first
                await self._cards.replace_one(older, asdict(card))

    async def cards(self, tag: str | None = None, offset: int = 0, limit: int | None = None) -> list[Card]:
        found = self._cards.find({} if tag is None else {"tags": tag}, {"_id": False})
        with _outages():
            return [
                Card(**card) for card in await found.sort(NEWEST_FIRST).skip(offset).limit(limit or 0).to_list(limit)
            ]

    async def close(self) -> None:
        self._client.close()
