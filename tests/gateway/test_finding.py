import re
import sqlite3
from contextlib import closing

import pytest

from rebut_gateway.starting import suggestions
from tests.gateway.stage import staged
from tests.gateway.stored import PRICED, REPOS, UNPRICED, fill


async def test_runs_are_found_and_their_spend_is_summed_also_from_cards_that_name_no_model(bus, tmp_path):
    stored = await fill(tmp_path / "runs.db", 44)
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database, database:
        database.execute("UPDATE cards SET body = json_remove(body, '$.usageByModel') WHERE log = 'stored-2'")

    async with staged(bus, tmp_path) as stage:

        async def get(path, **query):
            return (await stage.client.get(path, params=query)).json()

        async def found(**query):
            return [int(run["run"].removeprefix("stored-")) for run in (await get("/api/runs", **query))["runs"]]

        assert await found(model=UNPRICED) == [32, 2]
        assert await found(search=" GRÖSSE  billing ", status="", since="") == [43, 31, 19, 7]
        assert await found(search="größe", repo=REPOS[1], offset=1, limit=2) == [31, 19]
        assert await found(since="2026-03-08", until="2026-03-08", status="failed") == [40]
        assert await found(search=".*") == await found(repo="https://github.com/acme") == []
        assert "The field since should be" in (await get("/api/spend", since="soon"))["detail"]
        assert (await stage.client.get("/", params={"search": "x" * 3000})).status_code == 404

        report = await get("/api/spend")
        assert (report["runs"], report["usage"]["dollars"]) == (44, None)
        assert report["usage"]["dollarsAtLeast"] == pytest.approx(sum(run.cents for run in stored) / 100)
        assert [(week["name"], week["runs"]) for week in report["byWeek"]] == [("2026-03-09", 2), ("2026-03-02", 42)]
        assert [(model["name"], model["runs"]) for model in report["byModel"]] == [(PRICED, 44), (UNPRICED, 2)]
        only = await get("/api/spend", model=UNPRICED)
        assert (only["runs"], only["usage"]["calls"], only["usage"]["dollarsAtLeast"]) == (2, 2, None)


async def test_with_no_repository_allowed_the_page_offers_no_form(bus, tmp_path):
    async with staged(bus, tmp_path, repositories=[]) as stage:
        page = (await stage.client.get("/new")).text
    assert ("No repository is allowed" in page, re.search("data-api", page)) == (True, None)


def test_only_repositories_that_are_allowed_now_are_suggested():
    allowed = ["https://forge.test/acme", "https://forge.test/lab/one", "/srv/*/code", "/srv/odd[[]1]"]
    used = ["https://forge.test/acme/shop", "https://forge.test/other/shop", "/srv/a/code", "/home/private"]
    expected = ["/srv/a/code", "/srv/odd[1]", "https://forge.test/acme/shop", "https://forge.test/lab/one"]
    assert suggestions(allowed, used) == expected
