import asyncio
from datetime import UTC, datetime

from rebut_priors.memory import Memory
from rebut_schemas.run import Run
from rebut_shared.store.sqlite import SqliteStore


async def teach(home, repo):
    now, store = datetime.now(UTC), SqliteStore(home / "priors.db")
    run = Run(
        run="first",
        status="failed",
        title="Round",
        repo=repo,
        started=now,
        updated=now,
        issue={"title": "Round", "text": "Round the totals."},
        source={"location": repo},
        options={},
        oscillations=["test_totals.py::test_rounding fails"],
    )
    await Memory(store).learn(run)
    await store.close()


def test_priors_are_listed_and_forgotten(rebut, repo):
    for location in (str(repo), "https://forge.invalid/other/repo"):
        asyncio.run(teach(rebut.home, location))
    [prior] = rebut.json("priors", "--repo", ".", cwd=repo)["priors"]
    assert rebut.run("priors", "--repo", repo, "--forget", prior["id"]).stdout == "Forgot 1 prior.\n"
    left = rebut.run("priors").stdout
    assert left.startswith("https://forge.invalid/other/repo\n")
    assert str(repo) not in left
