"""A review map is a model's drawing. Code makes it agree with the diff before anyone sees it."""

from pathlib import PurePosixPath

from rebut_schemas.replies import MapNode, ReviewMap
from rebut_schemas.workspace import ChangedFile

MAX_NODES = 20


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
