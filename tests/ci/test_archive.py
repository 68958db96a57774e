import io
from datetime import UTC, datetime, timedelta
from zipfile import ZipFile

import pytest
from pydantic import SecretStr

from rebut_cli.ci import archive
from rebut_cli.ci.archive import pack, unpack
from rebut_cli.ci.seal import Seal
from rebut_cli.hosting.home import Home
from rebut_priors.memory import Memory
from rebut_schemas.events import RunEnded, RunEscalated, RunStarted, Step
from rebut_schemas.issue import Issue
from rebut_schemas.queries import ListRuns
from rebut_schemas.run import Options, Stop
from rebut_schemas.workspace import Source
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError
from tests.support.cli import Rebut

KEY = "k" * 32
SEAL = Seal(SecretStr(KEY))
PARKED = RunEscalated(stop=Stop(kind="question", reason="Drop the rows?"))
FAILED = RunEnded(status="failed", stop=Stop(kind="failure", reason="No agreement."))


@pytest.fixture
async def homes(tmp_path):
    async with Home(tmp_path / "first" / "home") as first, Home(tmp_path / "second" / "home") as second:
        yield first, second


async def record(home, name, ending, days_ago=0, whole=b"The whole issue."):
    quoted = '{"sha256":"' + "0" * 64 + '","size":1}'  # not a blob, though it looks like one
    issue = Issue(title=name, text=quoted, whole=await home.blobs.put(whole), url=f"url/{name}")
    started = RunStarted(mode="change", issue=issue, source=Source(location="repo"), options=Options())
    time = datetime.now(UTC) - timedelta(days=days_ago)
    history = await home.log.load(name)
    for number, event in enumerate([started, ending], 1):
        step = Step(run=name, sequence=number, input=f"input-{number}", time=time, events=[event])
        history = await home.log.append(history, step)
    await home.log.file(history.state)
    run = await home.log.get(name)
    await Memory(home.store("priors")).learn(run)
    return run


async def names(home):
    return {run.run for run in (await home.log.page(ListRuns())).runs}


def edited(contents, edit):
    """The archive with `edit(name, data)` applied to each member."""
    result = io.BytesIO()
    with ZipFile(io.BytesIO(contents)) as old, ZipFile(result, "w") as new:
        for name in old.namelist():
            new.writestr(*edit(name, old.read(name)))
    return result.getvalue()


async def test_runs_blobs_and_priors_arrive_and_a_second_import_changes_nothing(homes):
    first, second = homes
    parked = await record(first, "parked", PARKED)
    await record(first, "failed", FAILED)
    await record(second, "local", FAILED)
    contents, _ = await pack(first)
    for _ in range(2):
        await unpack(second, contents)
    assert await second.log.get("parked") == parked
    assert [run.run for run in (await second.log.page(ListRuns(url="url/parked"))).runs] == ["parked"]
    assert await Blobs(second.bucket("blobs")).get(parked.issue.whole) == b"The whole issue."
    assert [prior.count for prior in await Memory(second.store("priors")).recall("repo")] == [2]


async def test_a_run_waits_for_any_time_but_one_that_has_ended_is_let_go(homes):
    first, second = homes
    await record(first, "parked", PARKED, days_ago=400)
    await record(first, "recent", FAILED, days_ago=29)
    await record(first, "old", FAILED, days_ago=31, whole=b"Only the old run needs this.")
    await unpack(second, (await pack(first))[0])
    assert await names(second) == {"parked", "recent"}
    assert len(list(second.folder("blobs").iterdir())) == 1


async def test_a_full_archive_keeps_the_waiting_run_or_says_that_it_cannot(homes, monkeypatch):
    first, second = homes
    await record(first, "parked", PARKED, days_ago=1, whole=b"p" * 50_000)
    await record(first, "failed", FAILED, whole=b"f" * 50_000)
    monkeypatch.setattr(archive, "MOST_BYTES", 80_000)
    contents, _ = await pack(first)
    await unpack(second, contents)
    assert await names(second) == {"parked"}
    monkeypatch.setattr(archive, "MOST_BYTES", 40_000)
    with pytest.raises(RebutError, match="parked does not fit"):
        await pack(first)
    with pytest.raises(RebutError, match="holds more than"):
        await unpack(second, contents)


@pytest.mark.parametrize(
    "edit",
    [
        lambda name, data: (name, data.replace(b'"log":"parked"', b'"log":"../escape"')),
        lambda name, data: (name, data.replace(b"parked", b"../escape")),
        lambda name, data: (name if name == "state.json" else "../../escape", data),
        lambda name, data: (name, data.replace(b"The whole", b"A forged")),
        lambda name, data: (name, data.replace(b"learned", b"unknown")),
    ],
)
async def test_unsound_contents_write_nothing(homes, tmp_path, edit):
    first, second = homes
    await record(first, "parked", PARKED)
    with pytest.raises(RebutError, match="not sound"):
        await unpack(second, edited((await pack(first))[0], edit))
    assert await names(second) == set()
    assert [*second.folder("blobs").iterdir(), *tmp_path.rglob("escape")] == []


async def test_a_lost_blob_does_not_keep_its_run_out(homes):
    first, second = homes
    await record(first, "parked", PARKED)
    next(first.folder("blobs").iterdir()).unlink()
    await unpack(second, (await pack(first))[0])
    assert await names(second) == {"parked"}


async def test_two_histories_of_one_run_are_never_mixed(homes):
    first, second = homes
    await record(first, "same", PARKED)
    await record(second, "same", FAILED)
    with pytest.raises(RebutError, match="gone another way"):
        await unpack(second, (await pack(first))[0])


def test_no_change_to_a_sealed_archive_goes_unnoticed():
    sealed = SEAL.close(b"private words")
    assert (SEAL.open(sealed), b"private" in sealed) == (b"private words", False)
    flipped = [sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :] for at in range(len(sealed))]
    for damaged in [*flipped, *(sealed[:end] for end in range(len(sealed))), sealed + b"\0"]:
        with pytest.raises(RebutError):
            SEAL.open(damaged)
    with pytest.raises(RebutError, match=r"format 2.*Upgrade"):
        SEAL.open(sealed.replace(b"state 1", b"state 2"))


async def test_the_commands_need_the_same_key_and_pack_nothing_but_records(homes, tmp_path):
    await record(homes[0], "failed", FAILED)
    (homes[0].folder("runs") / "address.json").write_text("canary")
    file = tmp_path / "state.rebut"
    assert Rebut(tmp_path / "first", REBUT_STATE_KEY=KEY).json("export", file) == {
        "runs": ["failed"],
        "repos": ["repo"],
    }
    with ZipFile(io.BytesIO(SEAL.open(file.read_bytes()))) as contents:
        assert not any(b"canary" in contents.read(name) for name in contents.namelist())
    for key, cause in [("", "REBUT_STATE_KEY is not set"), ("x" * 32, "sealed with another")]:
        assert cause in Rebut(tmp_path / "second", REBUT_STATE_KEY=key).json("import", file, exits=2)["error"]["cause"]
    assert await names(homes[1]) == set()
    assert Rebut(tmp_path / "second", REBUT_STATE_KEY=f"{KEY}\n").json("import", file)["runs"] == ["failed"]
