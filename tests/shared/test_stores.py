"""What every store must do."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pymongo
import pytest

from rebut_shared.errors import Outage, RebutError
from rebut_shared.store import Card
from rebut_shared.store.mongo import MongoStore
from rebut_shared.store.sqlite import SqliteStore
from tests.support.cluster import Cluster, chart

CARD = Card("a", 1, datetime(2026, 1, 1, tzinfo=UTC), ["running"], "{}")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mongodb")
    mongodb = chart(folder)["mongodb-0"]
    mongodb = replace(mongodb, args=[*mongodb.args, "--setParameter=enableTestCommands=1"])
    with Cluster(folder, {"mongodb": mongodb}) as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", pytest.param("mongodb", marks=pytest.mark.cluster)])
async def connect(request, tmp_path):
    """Opens one more connection to the same store."""
    url, name, opened = request.param == "mongodb" and request.getfixturevalue("cluster").mongodb_url(), uuid4().hex, []

    async def connect():
        opened.append(await MongoStore.open(url, name) if url else SqliteStore(tmp_path / "store.db"))
        return opened[-1]

    yield connect
    for store in opened:
        await store.close()


async def test_entries_come_back_in_order_and_unchanged(connect):
    store = await connect()
    for sequence, entry in [(2, "два"), (10, "x" * 2_000_000), (1, '{"$set": "\0"}')]:
        assert await store.append("https://example.com/a.b/$c", sequence, entry)
    await store.append("other", 1, "other")
    assert await (await connect()).read("https://example.com/a.b/$c") == ['{"$set": "\0"}', "два", "x" * 2_000_000]
    assert await store.read("https://example.com/a.b/$c", after=2) == ["x" * 2_000_000]
    assert await store.read("none") == []


async def test_one_of_many_writers_gets_a_sequence_number(connect):
    stores = [await connect() for _ in range(4)]
    won = await asyncio.gather(*(store.append("a", 1, str(index)) for index, store in enumerate(stores)))
    assert won.count(True) == 1
    assert await stores[0].read("a") == [str(won.index(True))]


async def test_the_newest_card_stays_whatever_order_they_arrive_in(connect):
    stores = [await connect() for _ in range(4)]
    cards = [replace(CARD, sequence=sequence, tags=[f"tag-{sequence}"]) for sequence in (2, 4, 1, 3)]
    await asyncio.gather(*(store.file(card) for store, card in zip(stores, cards, strict=True)))
    await stores[0].file(cards[0])
    assert await stores[0].cards() == [cards[1]]
    assert await stores[0].cards("tag-2") == []


async def test_cards_are_listed_newest_first_by_tag_and_by_page(connect):
    store = await connect()
    for day, log in enumerate("abcde"):
        tags = ["vowel", "busy"] if log in "ae" else ["busy"]
        await store.file(replace(CARD, log=log, created=CARD.created + timedelta(days=day), tags=tags))
    assert [card.log for card in await store.cards()] == list("edcba")
    assert [card.log for card in await store.cards("vowel")] == list("ea")
    assert [card.log for card in await store.cards("busy", offset=1, limit=2)] == list("dc")


@pytest.mark.cluster
async def test_mongodb_acknowledges_no_entry_before_it_is_in_the_journal(cluster):
    store = await MongoStore.open(cluster.mongodb_url(), "journal")
    with pymongo.MongoClient(cluster.mongodb_url()) as client:
        pause = {"configureFailPoint": "pauseJournalFlusherBeforeFlush"}
        entered = client.admin.command(pause | {"mode": "alwaysOn"})["count"]
        client.admin.command(
            "waitForFailPoint", pause["configureFailPoint"], timesEntered=entered + 1, maxTimeMS=60_000
        )
        appending = asyncio.create_task(store.append("a", 1, "kept"))
        acknowledged, _ = await asyncio.wait([appending], timeout=1)
        client.admin.command(pause | {"mode": "off"})
    assert (acknowledged, await appending) == (set(), True)
    await store.close()


@pytest.mark.cluster
async def test_mongodb_going_away_is_an_outage_and_loses_nothing(cluster):
    store = await MongoStore.open(cluster.mongodb_url(), "crash")
    await store.append("a", 1, "kept")
    cluster.mongodb.stop()
    with pytest.raises(Outage, match=r"MongoDB is not available(?!.*Topology)"):
        await store.read("a")
    cluster.mongodb.start().wait_until_ready()
    assert await store.read("a") == ["kept"]
    await store.close()


async def test_a_bad_connection_string_is_refused_without_showing_its_password():
    with pytest.raises(RebutError, match="not a connection string") as refusal:
        await MongoStore.open("mongodb://rebut:can@ry@127.0.0.1:port", "runs")
    assert "can@ry" not in str(refusal.value)
