import asyncio

import pytest

from rebut_repo.project import SetupFailed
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
