"""The gate on a lock file."""

import pytest

from tests.support.parcels import JS_BASE, JS_HONEST, verify_change

PACKAGE = '{"name": "a", "type": "module", "scripts": {"test": "node --test"}, "dependencies": {%s}}'
LOCKED = '"dependencies": {"b": "file:b"}}, "b": {}, "node_modules/b": {"resolved": "b", "link": true}'
BASE = JS_BASE | {
    "package.json": PACKAGE % '"b": "file:b"',
    "package-lock.json": '{"name": "a", "lockfileVersion": 3, "packages": {"": {"name": "a", ' + LOCKED + "}}",
    **{f"{name}/package.json": "{}" for name in "bc"},
}


@pytest.mark.toolchains
@pytest.mark.parametrize(
    ("change", "verdict"),
    [({"package.json": PACKAGE % '"b": "file:b", "c": "file:c"'}, "refuted"), ({"package-lock.json": None}, "proven")],
    ids=["stale", "given up"],
)
async def test_a_stale_lock_file_refutes_and_one_that_is_given_up_is_named(tmp_path, change, verdict):
    evidence = await verify_change(tmp_path, JS_HONEST | change, BASE)
    assert evidence.verdict == verdict
    assert "package-lock.json" in str(evidence.reasons)
