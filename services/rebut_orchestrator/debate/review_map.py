"""A review map is a model's drawing. Code makes it agree with the diff before anyone sees it."""

import re
from pathlib import PurePosixPath

from rebut_orchestrator.debate.state import State
from rebut_schemas.replies import MapNode, ReviewMap
from rebut_schemas.workspace import ChangedFile

ROLE = "visualization-specialist"
MAX_NODES = 20
SMALL_FILES, SMALL_LINES = 2, 100
"""A diff with no more source than this is read faster than its map."""


def is_due(state: State) -> bool:
    """Whether the diff needs a map, and has none for this commit that nobody has faulted."""
    source = [change for change in state.evidence.changes if change.kind == "source"] if state.evidence else []
    if len(source) <= SMALL_FILES and sum(change.added + change.removed for change in source) <= SMALL_LINES:
        return False
    if state.mapped != state.commit:
        return True
    remarks = [entry.claim for entry in state.having("admitted", "upheld") if entry.target == "text"]
    remarks += [guidance.text for guidance in state.guidance[-1:]]
    return any(re.search(r"\bmap\b", remark, re.IGNORECASE) for remark in remarks)


def checked(drawn: ReviewMap, changes: list[ChangedFile]) -> ReviewMap:
    """The map, with a node for every changed source file, changes marked as the diff has them, and no dangling edge.

    Which of a changed file's nodes changed is the drawing's to say, unless it marks none.
    """
    changed = {change.path for change in changes}
    marked = {node.path for node in drawn.nodes if node.changed}
    nodes = {
        node.id: node.model_copy(update={"changed": node.path in changed and (node.changed or node.path not in marked)})
        for node in drawn.nodes
    }
    shown = {node.path for node in nodes.values()}
    for path in (change.path for change in changes if change.kind == "source" and change.path not in shown):
        nodes[path] = MapNode(id=path, label=PurePosixPath(path).name, path=path, changed=True)
    kept = sorted(nodes.values(), key=lambda node: not node.changed)[:MAX_NODES]
    ids = {node.id for node in kept}
    edges = [edge for edge in drawn.edges if {edge.source, edge.target} <= ids]
    return ReviewMap(summary=drawn.summary, nodes=kept, edges=edges)
