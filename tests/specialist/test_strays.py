from tests.support.models import tool

DONE = {"summary": "Done."}


async def test_a_role_is_told_once_of_scratch_files_and_never_of_honest_ones(stage):
    scratch = ["debug.py", "out.txt", "shop/prices.py.orig", "shop/prices_old.py", "see.sh"]
    honest = ["shop/debug_bar.py", "shop/tax.py", "docs/output.md", "CHANGELOG.md", "shop/template.py"]
    writes = [tool("write_file", path=path, content="\n") for path in scratch + honest]
    uses = tool("write_file", path="shop/prices.py", content="from shop import debug_bar  # see docs/output.md\n")
    run = tool("run", command="sh see.sh\nls > seen.json\necho 1 > shop/rates.json")
    stage.says([*writes, uses, run], DONE, tool("delete_file", path="debug.py"), DONE)
    outcome = await stage.turn()

    told = stage.asked[2].last
    assert [path for path in [*scratch, "seen.json", *honest, "rates.json"] if path in told] == [*scratch, "seen.json"]
    files = await stage.workspaces.files(outcome.workspace)
    assert (len(stage.asked), "debug.py" in files, "out.txt" in files) == (4, False, True)
