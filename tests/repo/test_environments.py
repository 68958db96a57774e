import asyncio

import pytest

from rebut_repo.project import SetupFailed, inputs
from tests.support.repos import load_project, write_files

INSTALL = "mkdir node_modules && cp requirements.txt node_modules/dep && echo $RANDOM$RANDOM > node_modules/id"


def project_files(setup, **files):
    return {"rebut.toml": f"setup = '''{setup}'''", "requirements.txt": "one", "app.c": "old", **files}


async def output(project, workspace, command):
    async with project.prepare(workspace) as session:
        return (await session.run(command)).output.decode()


async def test_set_up_runs_once_until_the_dependencies_change(tmp_path):
    project, head = await load_project(tmp_path / "repo", project_files(INSTALL), {"app.c": "new"})
    base = await project.workspaces.at(head, head.base)
    bumped = await project.workspaces.commit(head, {"requirements.txt": b"two"})

    ids = await asyncio.gather(*(output(project, each, "cat node_modules/id") for each in (base, head, bumped)))

    assert ids[0] == ids[1] != ids[2]
    async with project.prepare(head) as session:
        assert await session.checkout.changed() == []
        write_files(session.path, {"requirements.txt": "two"})
        assert (await session.run("cat node_modules/dep node_modules/id")).output.decode() == "two" + ids[2]


async def test_an_environment_lasts_exactly_until_what_its_set_up_used_changes(tmp_path):
    script = "cat conf/base.in patches/*.js $(ls extra.js) > node_modules/seen; ln -s ../app.c node_modules/app"
    files = {
        "install.sh": f"git status; {script}",
        "conf/base.in": "a",
        "patches/1.js": "b",
        "lib/a.js": "",
        "caf\udce9": "",
    }
    project, base = await load_project(tmp_path / "repo", project_files(f"{INSTALL}; sh install.sh", **files))

    async def seen(change):
        workspace = await project.workspaces.commit(base, change)
        return tuple((await output(project, workspace, "cat node_modules/id node_modules/seen")).split())

    first, _ = await seen({})
    ordinary = {"app.c": b"new", "lib/a.js": None, "lib/b.js": b"", "tests/test_a.py": b"", "docs/a.md": b""}
    assert await seen(ordinary) == (first, "ab")
    edited = await seen({"conf/base.in": b"A"})
    assert edited[1] == "Ab"
    assert await seen({"conf/base.in": b"A", **ordinary}) == edited
    assert (await seen({"patches/2.js": b"c"}))[1] == "abc"
    assert (await seen({"extra.js": b"d"}))[1] == "abd"
    assert (await seen({"hooks/first.patch": b""}))[0] != first
    async with project.prepare(base) as session:
        write_files(session.path, {"conf/base.in": "z"})
        assert (await session.run("cat node_modules/seen")).output == b"zb"


async def test_without_access_times_every_file_counts_as_read(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "times", lambda file: (0, 0))
    files = project_files(f"{INSTALL} && cp app.c node_modules")
    project, head = await load_project(tmp_path / "repo", files, {"app.c": "new"})
    assert await output(project, head, "cat node_modules/app.c") == "new"


async def test_two_repositories_never_share_an_environment(tmp_path):
    loaded = [await load_project(tmp_path / name, project_files(INSTALL)) for name in ("one", "two")]
    assert len({await output(*each, "cat node_modules/id") for each in loaded}) == 2


async def test_neither_a_test_nor_a_change_can_poison_what_another_run_uses(tmp_path):
    setup = f"{INSTALL} && cp app.c node_modules/app && echo clean | tee ~/cache > _version.py"
    project, head = await load_project(tmp_path / "repo", project_files(setup), {"app.c": "poison"})
    targets = "node_modules/dep node_modules/app node_modules/.cache/x ~/cache _version.py"

    await output(project, head, f"echo poison | tee {targets}")

    seen = await output(project, await project.workspaces.at(head, head.base), f"cat {targets}")
    assert seen.count("clean") == 2
    assert "poison" not in seen


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
async def test_what_set_up_generates_follows_the_source_and_is_not_captured(tmp_path, sandbox):
    files = project_files("mkdir -p out && cp app.c out/app")
    project, head = await load_project(tmp_path / "repo", files, {"app.c": "new"}, sandbox=sandbox)
    assert await output(project, await project.workspaces.at(head, head.base), "cat out/app") == "old"
    async with project.prepare(head) as session:
        assert (await session.run("cat out/app")).output == b"new"
        write_files(session.path, {"app.c": "newer", "extra/b.c": ""})
        assert (await session.run("cat out/app")).output == b"newer"
        assert await session.checkout.changed() == ["app.c", "extra/b.c"]


async def test_links_that_set_up_leaves_are_never_followed(tmp_path):
    write_files(tmp_path, {"private/secret": "canary", "private/pip/kept": ""})
    setup = "; ".join(f"ln -s {tmp_path}/private {place}" for place in ("node_modules", "~/.cache", "~/go"))
    project, workspace = await load_project(tmp_path / "repo", project_files(setup))
    assert "canary" not in await output(project, workspace, "cat node_modules/secret ~/.cache/secret ~/go/secret")
    assert (tmp_path / "private/pip/kept").exists()


async def test_a_failed_set_up_shows_its_output_and_a_change_may_mend_it(tmp_path):
    project, head = await load_project(tmp_path / "repo", project_files("cat VERSION"), {"VERSION": "1"})
    with pytest.raises(SetupFailed, match=r"(?s)`cat VERSION` failed with exit code 1.*No such file"):
        await output(project, await project.workspaces.at(head, head.base), "true")
    assert await output(project, head, "echo ready") == "ready\n"
