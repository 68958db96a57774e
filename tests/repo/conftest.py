import pytest

from tests.support.repos import make_repo, make_workspaces


@pytest.fixture
async def checkout(tmp_path):
    workspaces = make_workspaces(tmp_path)
    async with workspaces.checkout(await workspaces.snapshot(make_repo(tmp_path / "repo", {"a": "1"}), "main")) as made:
        yield made
