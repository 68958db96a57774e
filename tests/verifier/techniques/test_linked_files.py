"""Submodules and Git LFS files, with their content and without."""

import hashlib
import shutil

from rebut_schemas.evidence import Declarations
from rebut_verifier.standalone import verify_branch
from tests.support.parcels import BASE, HONEST, case, quick_settings
from tests.support.repos import make_repo, make_workspaces, run_git, write_files

RATES = "heavy data\n"
DIGEST = hashlib.sha256(RATES.encode()).hexdigest()
LFS = {
    ".gitattributes": "*.bin filter=lfs\n",
    "rates.bin": f"version https://git-lfs.github.com/spec/v1\noid sha256:{DIGEST}\nsize {len(RATES)}\n",
}
READS = case("self.assertEqual(open('rates.bin').read() + open('vendor/lib/a.txt').read(), 'heavy data\\none')")


def with_links(folder, files):
    library, repo = make_repo(folder / "library", {"a.txt": "one"}), make_repo(folder / "repo", files | LFS)
    run_git(repo, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor/lib")
    write_files(repo / ".git/lfs/objects", {f"{DIGEST[:2]}/{DIGEST[2:4]}/{DIGEST}": RATES})
    run_git(repo, "commit", "-m", "Add a library")
    run_git(repo, "switch", "-c", "head")
    write_files(repo, HONEST)
    run_git(repo, "commit", "-am", "Mend")
    return repo


async def test_content_that_the_clone_has_is_tested_and_content_that_it_lacks_is_named(tmp_path):
    repo = with_links(tmp_path, BASE | {"tests/test_data.py": READS})
    evidence = await verify_branch(quick_settings(), repo, "main", "head", Declarations())
    assert (evidence.verdict, evidence.already_failing, evidence.not_run) == ("proven", [], [])

    for folder in (".git/lfs", ".git/modules", "vendor"):
        shutil.rmtree(repo / folder)
    run_git(repo, "update-index", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")
    run_git(repo, "commit", "-m", "Move the library on")
    evidence = await verify_branch(quick_settings(), repo, "main", "head", Declarations())
    assert (evidence.verdict, len(evidence.already_failing)) == ("unproven", 1)
    assert [gap.what.split()[-1] for gap in evidence.not_run] == ["vendor/lib", "rates.bin"]


async def test_what_is_done_to_linked_content_is_no_change_and_is_said_to_be_ignored(tmp_path):
    workspaces = make_workspaces(tmp_path)
    async with workspaces.checkout(await workspaces.snapshot(with_links(tmp_path, BASE), "main")) as checkout:
        assert await checkout.strays() == []
        written = {"rates.bin": "other", "vendor/lib/a.txt": "two"}
        write_files(checkout.path, written)
        assert (await checkout.changed(), await checkout.ignored(written)) == ([], list(written))
