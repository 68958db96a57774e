"""A diff, split into files for display."""

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

MAX_LINES = 5000
"""Past this the page only counts a file's lines, since it is drawn again at each event."""


def split(diff: str) -> list[tuple[PatchedFile, bool]]:
    """Each file, and whether its lines are shown. Empty if the text cannot be read as a diff."""
    try:
        patch = PatchSet.from_string(diff)
    except UnidiffParseError:
        return []
    files, room = [], MAX_LINES
    for file in patch:
        lines = sum(len(hunk) for hunk in file)
        files.append((file, lines <= room))
        if lines <= room:
            room -= lines
    return files
