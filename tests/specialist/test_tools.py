import re
import time

import pytest

from rebut_schemas.budget import Allowance
from rebut_schemas.issue import Issue, Reference
from rebut_schemas.objection import ObjectionEntry, TestProof
from rebut_specialist.tools.failures import digest
from tests.support.cli import eventually
from tests.support.models import tool
from tests.support.repos import commit_files

FIX = tool("edit_file", path="shop/prices.py", old=" + 1", new="")
DONE = {"summary": "Done."}


async def changed(stage, outcome):
    return [change.path for change in await stage.workspaces.changes(outcome.workspace)]


async def test_an_edit_is_seen_by_every_tool_and_becomes_a_commit(stage, wire):
    (before, _, after, found, diff, old), outcome = await stage.use(
        tool("run_tests"),
        FIX,
        tool("run_tests"),
        tool("search", pattern=r"sum\(\w+\)$"),
        tool("read_diff"),
        tool("read_file", path="shop/prices.py", base=True),
    )
    assert before.startswith("1 failed")
    assert "1 is not 0" in before
    assert after == "1 passed"
    assert found == "shop/prices.py:2:    return sum(prices)"
    assert "+    return sum(prices)\n" in diff + "\n"
    assert old == "1\tdef total(prices):\n2\t    return sum(prices) + 1"
    assert await changed(stage, outcome) == ["shop/prices.py"]
    assert (outcome.model, outcome.usage.calls) == (f"{wire}:mock", 7)


async def test_a_file_can_be_read_in_part(stage):
    (first, last), _ = await stage.use(
        tool("read_file", path="shop/prices.py", count=1), tool("read_file", path="shop/prices.py", line=2, count=5)
    )
    assert first == "1\tdef total(prices):\n[1 more lines. Go on with line=2.]"
    assert last == "2\t    return sum(prices) + 1"


def test_a_failure_that_repeats_another_shows_only_what_differs():
    trace = "AssertionError\nrow = {}\ndef test_total():\n> assert total(row)\ntest_total.py:3"
    shown = digest([("a", trace.format(1)), ("b", trace.format(2)), ("c", trace.format(1)), ("d", "KeyError")])
    assert shown.endswith("test_total.py:3\n2. b\n   As 1, but with:\n   row = 2\n3. c\n   As 1.\n4. d\n   KeyError")


def test_many_long_failures_are_bounded_and_counted():
    shown = digest([(f"test_{number}", f"Error {number}\n{'x' * 5000}\nplace {number}") for number in range(100)])
    assert all(part in shown for part in ("Error 0", "place 0", "30. test_29\n   Error 29\nAnd 70 more."))
    assert len(shown) < 10_000


@pytest.mark.parametrize(
    ("role", "task", "writes"), [("acceptance-reviewer", "challenge-code", False), ("implementer", "implement", True)]
)
async def test_only_a_role_that_writes_gets_a_checkout_for_reading_and_none_is_left(stage, role, task, writes):
    (listing, _, nothing, bad, _), outcome = await stage.use(
        tool("list_files", path="tests"),
        tool("read_file", path="./shop/prices.py"),
        tool("search", pattern="absent"),
        tool("search", pattern="("),
        tool("read_diff"),
        role=role,
        task=task,
    )
    assert listing == "tests/\n run.sh\n test_prices.py"
    assert nothing == "No line matches."
    assert bad.startswith("Error")
    assert outcome.workspace is None
    checkouts = stage.folder / "cache" / "checkouts"
    assert (checkouts.exists(), list(checkouts.glob("*"))) == (writes, [])


async def test_a_writers_set_up_begins_during_its_first_call_and_ends_with_its_turn(stage):
    await stage.repo({"rebut.toml": 'setup = "touch begun; sleep 600"\ntest = "sh tests/run.sh > {junit}"\n'})
    checkouts = stage.folder / "cache" / "checkouts"

    def reply_once_it_has_begun(_):
        eventually(lambda: list(checkouts.glob("*/files/begun")), 30)
        return {"summary": "Nothing to change."}

    stage.server.script = reply_once_it_has_begun
    outcome = await stage.turn(allowance=Allowance(seconds=60))
    assert (outcome.reply.summary, outcome.workspace) == ("Nothing to change.", None)
    assert list(checkouts.glob("*")) == []


async def test_a_listing_names_each_folder_once(stage):
    await stage.repo({"deep/a.txt": "", "deep/b/c.txt": "", "deep/d e.txt": "", "z.txt": ""})
    (listing,), _ = await stage.use(tool("list_files"))
    assert "\ndeep/\n a.txt\n d e.txt\ndeep/b/\n c.txt" in listing
    assert "z.txt" in listing.partition("/")[0].splitlines()


async def test_an_edit_keeps_every_other_byte(stage):
    files = {
        "crlf.txt": (b"one\r\ntwo\r\nthree", b"one\r\n2\r\n2\r\nthree"),
        "latin.txt": (b"caf\xe9\ntwo\nthree\n", b"caf\xe9\n2\n2\nthree\n"),
        "marked.txt": (b"\xef\xbb\xbf\xe6\x97\xa5\ntwo\nthree\n", b"\xef\xbb\xbf\xe6\x97\xa5\n2\n2\nthree\n"),
        "mixed.txt": (b"one\ntwo\r\nthree\n\x0c\r", b"one\n2\r\n2\r\nthree\n\x0c\r"),
    }
    await stage.repo({path: before for path, (before, _) in files.items()})
    edits = [tool("edit_file", path=path, old="two\nthree", new="2\n2\nthree") for path in files]
    (_, refusal), outcome = await stage.use(edits, tool("edit_file", path="latin.txt", old="café", new="日"))
    assert "encoding cannot hold" in refusal
    assert await stage.workspaces.read_many(outcome.workspace, [*files]) == {
        path: after for path, (_, after) in files.items()
    }


async def test_a_file_is_read_and_written_in_the_encoding_that_git_is_told_of(stage):
    await stage.repo({".gitattributes": "*.rc text working-tree-encoding=UTF-16\n", "a.rc": "één\n".encode("utf-16")})
    (*_, shown), outcome = await stage.use(
        tool("edit_file", path="a.rc", old="één", new="日"),
        tool("write_file", path="b.rc", content="ü\n"),
        tool("read_file", path="a.rc"),
    )
    assert shown == "1\t日"
    committed = await stage.workspaces.read_many(outcome.workspace, ["a.rc", "b.rc"])
    assert committed == {"a.rc": "日\n".encode(), "b.rc": "ü\n".encode()}


async def test_paths_that_leave_the_checkout_are_refused(stage):
    outside = stage.folder / "outside.txt"
    outside.write_text("private")
    repo = await stage.repo()
    (repo / "link").symlink_to(outside)
    (repo / "folder").symlink_to(stage.folder)
    stage.workspace = await stage.workspaces.snapshot(repo, commit_files(repo, {}))
    paths = ["../outside.txt", str(outside), "link", "folder/outside.txt", ".git/HEAD"]
    calls = [tool("read_file", path=path) for path in paths]
    calls += [tool("write_file", path=path, content="x") for path in paths]
    outputs, outcome = await stage.use(*calls, tool("delete_file", path="folder/outside.txt"))
    assert all(output.startswith("Error") and "private" not in output for output in outputs)
    assert (outside.read_text(), outcome.workspace) == ("private", None)


async def test_wild_output_stays_bounded_and_can_be_paged(stage):
    (binary, huge, first, later), _ = await stage.use(
        tool("run", command=r"printf '\377\376\0'"),
        tool("run", command=r"head -c 20000000 /dev/zero | tr '\0' x"),
        tool("read_document", id="output:1"),
        tool("read_document", id="output:1", line=9),
    )
    assert binary == "Exit code 0.\n\ufffd\ufffd\\0"
    assert "output:1" in huge
    assert "Go on with line=9." in first
    assert "Go on with line=17." in later
    assert max(map(len, (huge, first, later))) < 20_000


async def test_a_command_is_stopped_at_its_limit_and_sees_no_key(stage):
    start = time.monotonic()
    (slow, variables), _ = await stage.use(
        tool("run", command="sleep 60 & wait", timeout=1), tool("run", command="env")
    )
    assert slow == "Stopped: it ran out of time."
    assert time.monotonic() - start < 50
    assert "PATH=" in variables
    assert stage.server.env["OPENAI_API_KEY"] not in variables


async def test_mistakes_are_explained_to_the_model(stage):
    outputs, outcome = await stage.use(
        tool("shell", command="ls"),
        tool("read_file", file="shop/prices.py"),
        tool("read_file", path="absent.py"),
        tool("edit_file", path="shop/prices.py", old="prices", new="costs"),
        tool("write_file", path="shop/prices.py/inner", content=""),
    )
    expected = ["no such tool", "path: Field required", "no such file", "stands 2 times", "Error"]
    assert all(words in output for words, output in zip(expected, outputs, strict=True))
    assert str(stage.folder) not in "".join(outputs)
    assert outcome.type == "replied"


async def test_references_and_long_issues_are_read_only_on_demand(stage):
    issue = await stage.workspaces.blobs.issue("Long", "filler\n" * 43_000 + "the last word")
    content = await stage.workspaces.blobs.put(b"Round half to even.")
    references = [
        Reference(id="ref-1", kind="document", title="Rounding", content=content),
        Reference(id="ref-2", kind="jira", title="SHOP-1", problem="HTTP 403"),
    ]
    outputs, _ = await stage.use(
        tool("read_document", id="ref-1"),
        tool("read_document", id="issue", line=43_001),
        issue=Issue(**issue.model_dump()),
        references=references,
    )
    assert outputs == ["Round half to even.", "the last word"]
    opening = stage.asked[0].prompt
    assert "half to even" not in opening
    assert "COULD NOT BE READ: HTTP 403" in opening
    assert len(opening) < 35_000


@pytest.mark.parametrize(
    ("role", "task", "path"),
    [("implementer", "implement", "tests/test_prices.py"), ("test-engineer", "write-tests", "shop/prices.py")],
)
async def test_a_write_outside_the_role_is_refused_and_must_be_undone(stage, role, task, path):
    reply = {"summary": "Done.", "validations": []}
    stage.says(
        tool("write_file", path=path, content=""),
        tool("run", command=f"echo > {path}"),
        reply,
        tool("run", command=f"git show HEAD:{path} > {path}"),
        reply,
    )
    outcome = await stage.turn(role, task)
    assert stage.asked[1].last.startswith(f"Error: {path}")
    assert "Put it back" in stage.asked[3].last
    assert (outcome.type, outcome.workspace) == ("replied", None)


async def test_the_implementer_may_change_a_manifest_but_not_its_runner_settings(stage):
    stage.says(tool("edit_file", path="pyproject.toml", old='"shop"', new='"store"'), DONE)
    assert await changed(stage, await stage.turn()) == ["pyproject.toml"]
    stage.says(tool("edit_file", path="pyproject.toml", old="-q", new="-k nothing"), DONE)
    outcome = await stage.turn()
    assert outcome.type == "failed"
    assert "test runner's settings in pyproject.toml" in outcome.cause


async def test_nothing_that_a_challenger_writes_is_kept(stage):
    (tried, refused, _), outcome = await stage.use(
        tool("write_file", path="tests/test_proof.py", content="assert False"),
        FIX,
        tool("run", command="echo > shop/prices.py"),
        role="security-analyst",
        task="challenge-code",
    )
    assert (tried, refused[:5]) == ("Written.", "Error")
    assert (outcome.type, outcome.workspace) == ("replied", None)


async def test_a_role_is_told_of_ignored_files_that_it_wrote_but_not_of_build_output(stage):
    await stage.repo({".gitignore": "build/\n"})
    outputs, outcome = await stage.use(
        tool("write_file", path="docs/build/a.md", content="one"),
        tool("edit_file", path="docs/build/a.md", old="one", new="two"),
        tool("run", command="cp docs/build/a.md docs/build/b.md"),
        tool("run", command="mkdir build __pycache__; for n in 1 2 3 4; do touch build/$n.o __pycache__/$n; done"),
        tool("run", command="for n in 5 6 7 8; do touch build/$n.o; done; cd build; touch notes.md"),
        tool("write_file", path="docs/c.md", content=""),
    )
    told = [re.findall(r"not part of the change: (.*?)\. If", output) for output in outputs]
    assert told == [["docs/build/a.md"], [], ["docs/build/b.md"], [], ["build/notes.md"], []]
    assert await changed(stage, outcome) == ["docs/c.md"]


@pytest.mark.parametrize(
    ("call", "executed"),
    [
        (tool("read_diff"), False),
        (tool("run", command="sleep 60", timeout=1), False),
        (tool("run", command="false"), True),
        (tool("run_tests"), True),
    ],
)
async def test_a_turn_records_whether_anything_ran_to_its_end(stage, call, executed):
    _, outcome = await stage.use(call, role="security-analyst", task="challenge-code")
    assert outcome.executed is executed


@pytest.mark.parametrize(("name", "after", "line"), [("proof", "", 1), ("prices", "test_total", 5)])
async def test_a_proof_is_lent_to_the_implementer_but_never_captured(stage, name, after, line):
    proof = TestProof(path=f"tests/test_{name}.py", after=after, content="def test_empty(): ...\n", test="test_empty")
    objection = ObjectionEntry(
        id="O1",
        role="acceptance-reviewer",
        phase="build",
        round=1,
        claim="Wrong.",
        clause="objective",
        severity="major",
        target="code",
        proof=proof,
        status="upheld",
    )
    (shown, _), outcome = await stage.use(tool("read_file", path=proof.path), FIX, task="fix", objections=[objection])
    assert shown.splitlines()[-1] == f"{line}\tdef test_empty(): ..."
    assert await changed(stage, outcome) == ["shop/prices.py"]


async def test_a_role_can_mend_a_change_that_broke_set_up(stage):
    settings = 'setup = "! grep broken pyproject.toml"\ntest = "sh tests/run.sh > {junit}"\n'
    await stage.repo({"rebut.toml": settings}, change={"pyproject.toml": '[project]\nname = "broken"\n'})
    (ran, _), outcome = await stage.use(
        tool("run", command="true"), tool("edit_file", path="pyproject.toml", old="broken", new="shop")
    )
    assert "cannot be set up" in ran
    assert b"broken" not in await stage.workspaces.read(outcome.workspace, "pyproject.toml")


async def test_a_file_is_read_and_edited_in_the_encoding_that_is_declared_for_it(stage):
    files = {
        "a.py": ("#!/bin/python\n# -*- coding: shift_jis -*-\n# 三を足す\n", "shift_jis", "三", "四"),
        "b.xml": ("<?xml version='1.0' encoding='windows-1251'?>\n<a>три</a>\n", "cp1251", "три", "два"),
        "old/c.txt": ("trois\n", "latin-1", "trois", "été"),
        "d.sql": ("-- 三个\n", "gbk", "三", "四"),
        "e.ps1": ("\ufeff# drei\n", "utf-16-be", "drei", "fünf"),
        "f.py": ("# coding: no-such\n# drei ü\n", "utf-8", "drei", "fünf"),
    }
    declared = {".editorconfig": "[*]\ncharset = utf-8\n[old/**.{txt,md}]\ncharset = latin1\n"}
    declared[".gitattributes"] = "*.sql encoding=GBK\n"
    await stage.repo(declared | {path: text.encode(encoding) for path, (text, encoding, *_) in files.items()})
    edits = [tool("edit_file", path=path, old=old, new=new) for path, (*_, old, new) in files.items()]
    fresh = "# coding: euc_jp\n# 日\n"
    (*shown, _), outcome = await stage.use(
        *(tool("read_file", path=path) for path in files), [*edits, tool("write_file", path="g.py", content=fresh)]
    )
    assert all(old in text for text, (*_, old, _) in zip(shown, files.values(), strict=True))
    assert await stage.workspaces.read_many(outcome.workspace, [*files, "g.py"]) == {"g.py": fresh.encode("euc_jp")} | {
        path: text.replace(old, new).encode(encoding) for path, (text, encoding, old, new) in files.items()
    }
