"""What one run compiled spares the next from compiling, and never stands for other source."""

import os
import subprocess
import sys

import pytest

from rebut_verifier.execution import bytecode
from tests.support.repos import make_repo, make_workspaces

FILES = {"kept.py": "value = 1\n", "other.py": "value = 2\n"}


@pytest.fixture
async def checkouts(tmp_path):
    workspaces = make_workspaces(tmp_path)
    workspace = await workspaces.snapshot(make_repo(tmp_path / "repo", FILES), "main")
    async with workspaces.checkout(workspace) as first, workspaces.checkout(workspace) as second:
        for path in FILES:
            os.utime(second.path / path, (1e9, 1e9))
        yield first, second


def load(checkout):
    """The modules' values, and those that Python took from bytecode."""
    command = [sys.executable, "-Ev", "-c", "import kept, other; print(kept.value, other.value)"]
    done = subprocess.run(command, cwd=checkout.path, capture_output=True, text=True, check=True)
    return done.stdout.strip(), [path for path in FILES if f"matches {checkout.path / path}" in done.stderr]


async def test_a_new_checkout_need_not_compile(checkouts):
    first, second = checkouts
    assert load(first) == ("1 2", [])
    bytecode.lay_in(second, bytecode.take(first, FILES), without=[])
    assert load(second) == ("1 2", ["kept.py", "other.py"])


async def test_a_mutant_of_the_same_size_is_compiled_anew(checkouts):
    first, second = checkouts
    load(first)
    (second.path / "other.py").write_text("value = 3\n")
    bytecode.lay_in(second, bytecode.take(first, FILES), without=["other.py"])
    assert load(second) == ("1 3", ["kept.py"])


async def test_a_file_that_the_run_rewrote_is_not_carried_over(checkouts):
    first, second = checkouts
    (first.path / "other.py").write_text("value = 3\n")
    os.utime(first.path / "other.py", ns=(first.filled + 1,) * 2)
    assert load(first) == ("1 3", [])
    bytecode.lay_in(second, bytecode.take(first, FILES), without=[])
    assert load(second) == ("1 2", ["kept.py"])


async def test_no_link_is_followed_out_of_a_checkout(checkouts, tmp_path):
    (first, second), outside = checkouts, tmp_path / "outside"
    load(first)
    compiled = bytecode.take(first, FILES)
    (first.path / "__pycache__").rename(outside)
    for checkout in checkouts:
        (checkout.path / "__pycache__").symlink_to(outside)
    assert (len(compiled.modules), bytecode.take(first, FILES).modules) == (2, {})
    for file in outside.iterdir():
        file.unlink()
    bytecode.lay_in(second, compiled, without=[])
    assert list(outside.iterdir()) == []


PROPERTIES = """
from hypothesis import given, settings, strategies
import kept

@settings(derandomize=True, max_examples=300)
@given(strategies.integers())
def holds(n): pass

@given(strategies.none())
def fails(n): assert n

holds(), fails()
"""


def try_properties(checkout):
    command = [sys.executable, "-c", PROPERTIES]
    environment = {"HYPOTHESIS_STORAGE_DIRECTORY": f"{checkout.home}/.hypothesis"}
    subprocess.run(command, cwd=checkout.path, env=environment, capture_output=True, check=False)


async def test_hypothesis_keeps_the_constants_that_it_found_but_not_its_examples(checkouts):
    first, second = checkouts
    try_properties(first)
    assert (first.home / ".hypothesis/examples").is_dir()

    bytecode.lay_in(second, bytecode.take(first, FILES), without=[])

    [file] = (path for path in second.home.rglob("*") if path.is_file())
    assert "kept.py" in file.read_text()
