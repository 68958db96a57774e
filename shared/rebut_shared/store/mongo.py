"""The store in MongoDB, for a cluster. Motor is used here and nowhere else."""

from dataclasses import asdict
from typing import Any, Self

from motor.motor_asyncio import AsyncIOMotorClient
from pymongo import ASCENDING, DESCENDING, IndexModel
from pymongo.errors import ConfigurationError, ConnectionFailure, DuplicateKeyError, OperationFailure

from rebut_shared.errors import Outage, RebutError
from rebut_shared.store import Card

NEWEST_FIRST = [("created", DESCENDING), ("_id", ASCENDING)]


class MongoStore:
    def __init__(self, url: str, name: str) -> None:
        """`name` keeps one service's logs apart from another's, in the database that `url` names."""
        # A step is acted on as soon as it is stored, so it must outlive a crash and a change of primary.
        self._client: AsyncIOMotorClient[dict[str, Any]] = AsyncIOMotorClient(
            url, tz_aware=True, w="majority", journal=True, readPreference="primary", appname="rebut"
        )
        database = self._client.get_default_database("rebut")
        self._entries = database[f"{name}.entries"]
        self._cards = database[f"{name}.cards"]

    @classmethod
    async def open(cls, url: str, name: str) -> Self:
        try:
            store = cls(url, name)
            await store._entries.create_index(["log", "sequence"], unique=True)
            await store._cards.create_indexes([IndexModel(NEWEST_FIRST), IndexModel(["tags", *NEWEST_FIRST])])
        except ConnectionFailure as error:
            raise Outage("MongoDB does not answer.", "Check that it is up, and REBUT_MONGO_URL.") from error
        except (ConfigurationError, OperationFailure, ValueError) as error:
            raise RebutError(f"Cannot use MongoDB: {error}.", "Check REBUT_MONGO_URL.") from error
        return store

    async def append(self, log: str, sequence: int, entry: str) -> bool:
        try:
            await self._entries.insert_one({"log": log, "sequence": sequence, "entry": entry})
        except DuplicateKeyError:
            return False
        return True

    async def read(self, log: str, after: int = 0) -> list[str]:
        found = self._entries.find({"log": log, "sequence": {"$gt": after}}).sort("sequence")
        return [document["entry"] for document in await found.to_list(None)]

    async def file(self, card: Card) -> None:
        older = {"_id": card.log, "sequence": {"$lte": card.sequence}}
        try:
            await self._cards.replace_one(older, asdict(card), upsert=True)
        except DuplicateKeyError:  # the card on file is newer, or another writer has only just filed the first
            await self._cards.replace_one(older, asdict(card))

    async def cards(self, tag: str | None = None, offset: int = 0, limit: int | None = None) -> list[Card]:
        found = self._cards.find({} if tag is None else {"tags": tag}, {"_id": False})
        found = found.sort(NEWEST_FIRST).skip(offset).limit(limit or 0)
        return [
            Card(card["log"], card["sequence"], card["created"], card["tags"], card["body"])
            for card in await found.to_list(None)
        ]

    async def close(self) -> None:
        self._client.close()
