"""Makes `pip install .` behave like `pip install -e .`, so that one environment serves every version of the source."""

import csv
import filecmp
import os
import re
from collections.abc import Collection, Iterator
from glob import escape
from pathlib import Path

from rebut_repo.folders import is_plain

SITES = ("lib/python*/site-packages", "*/lib/python*/site-packages", ".cache/*/virtualenvs/*/lib/python*/site-packages")


def link_copies(folders: list[Path], root: Path, inner_root: Path, paths: Collection[str]) -> set[str]:
    """Swaps each install that only copied the checkout for a path to it. Returns the files that may now change."""
    linked = set()
    for record in installed_from(folders, inner_root):
        site = record.parent.parent
        rows = csv.reader(record.read_text(errors="replace").splitlines())
        names = [row[0] for row in rows if row and not row[0].startswith(("../", record.parent.name))]
        names = [name for name in names if not name.endswith(".pyc")]
        tops = [path.removesuffix(names[0]) for path in paths if f"/{path}".endswith(f"/{names[0]}")] if names else []
        top = next((top for top in tops if all(is_copy(site / name, root / top / name) for name in names)), None)
        if top is None:
            continue
        # The build did more than copy a file if it imported it, or took the version from it.
        version = re.compile(rb"[\"']%b[\"']" % re.escape(record.parent.stem.rpartition("-")[2].encode()))
        for name in names:
            original = root / top / name
            is_imported = any(original.parent.glob(f"__pycache__/{escape(original.stem)}.*"))
            if not is_imported and not version.search(original.read_bytes()):
                linked.add(top + name)
            (site / name).unlink()
        link = site / f"{record.parent.stem}.pth"
        link.unlink(missing_ok=True)
        link.write_bytes(os.fsencode(inner_root / top))
    return linked


def installed_from(folders: list[Path], inner_root: Path) -> Iterator[Path]:
    """The RECORD of each distribution that was copied from the checkout."""
    for site in (site for folder in folders for glob in SITES for site in folder.glob(glob)):
        for origin in site.glob("*.dist-info/direct_url.json"):
            record = origin.with_name("RECORD")
            if is_plain(origin) and is_plain(record):
                text = "".join(origin.read_text(errors="replace").split())
                if inner_root.as_uri() in text and '"editable":true' not in text:
                    yield record


def is_copy(copy: Path, original: Path) -> bool:
    return is_plain(copy) and is_plain(original) and filecmp.cmp(copy, original, shallow=False)
