import pytest

from tests.support.deliveries import FIX
from tests.support.repos import commit_files, run_git


async def held(depot, files, **changes):
    outcome = await depot.deliver(await depot.built(files, **changes))
    return {hazard.path: hazard for hazard in getattr(outcome, "hazards", [])}


async def test_protected_paths_are_held_whoever_lists_them(depot, repo):
    commit_files(repo, {"rebut.toml": '\ufeffprotected_paths = ["./billing/", "!secrets/*", "!.github"]\r\n'})
    depot.settings.delivery.protected_paths = ["secrets/*"]
    paths = [".github/workflows/ci.yml", ".GitLab-CI.yml", "docs/CODEOWNERS", ".rebut/roles/x.md", "rebut.toml"]
    paths += ["billing/tax.py", "secrets/a"]
    assert set(await held(depot, FIX | dict.fromkeys([*paths, "src/github.py"], "x = 1"))) == set(paths)
    assert run_git(repo, "branch", "--list", "rebut/*") == ""


async def test_an_approval_is_bound_to_the_content(depot):
    approved = [(await held(depot, {"CODEOWNERS": "* @team"}))["CODEOWNERS"].id]
    assert await held(depot, {"CODEOWNERS": "* @anyone"}, approved_hazards=approved)
    assert not await held(depot, FIX | {"CODEOWNERS": "* @team"}, approved_hazards=approved)


async def test_mass_deletion_is_held_but_a_move_is_not(depot, repo):
    files = {f"old/{number}.py": f"n = {number}\n" for number in range(25)}
    commit_files(repo, files)
    [hazard] = (await held(depot, dict.fromkeys(files))).values()
    assert (hazard.kind, "25 files" in hazard.detail) == ("destructive", True)
    assert not await held(depot, dict.fromkeys(files) | {f"new/{path}": text for path, text in files.items()})


@pytest.mark.parametrize(
    ("path", "content", "drops"),
    [
        ("db/002.sql", "ALTER TABLE users\r\n  DROP\r\n  COLUMN email;", True),
        ("app/migrations/0002.py", "operations = [migrations.RemoveField('user', 'email')]", True),
        ("alembic/2.py", "def downgrade():\n    pass\n\ndef upgrade():\n    op.drop_table('a')\n", True),
        (
            "alembic/2.py",
            "def upgrade():\n    op.create_table('a')\n\ndef downgrade():\n\n    op.drop_table('a')\n",
            False,
        ),
        ("db/002.sql", "-- +goose Up\nCREATE TABLE a ();\n-- +goose Down\nDROP TABLE a;\n", False),
        ("migrations/002.down.sql", "DROP TABLE a;", False),
    ],
)
async def test_a_migration_that_drops_data_is_held(depot, path, content, drops):
    assert bool(await held(depot, {path: content})) == drops
