"""Lays the review map out in columns, left to right, for a template to draw as SVG."""

from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from rebut_schemas.replies import MapEdge, MapNode, ReviewMap

WIDTH, HEIGHT, GAP, PITCH, MARGIN = 192, 56, 98, 80, 2


@dataclass(eq=False)
class Slot:
    """A place in a column. One without a node keeps room for an edge that passes through."""

    column: int
    node: MapNode | None = None
    before: list["Slot"] = field(default_factory=list)
    y: float = 0

    @property
    def x(self) -> int:
        return MARGIN + self.column * (WIDTH + GAP)


@dataclass
class Arrow:
    edge: MapEdge
    slots: list[Slot]
    """From left to right, whichever way the edge points."""

    @property
    def backward(self) -> bool:
        return self.slots[0].node is not None and self.slots[0].node.id != self.edge.source

    @property
    def path(self) -> str:
        steps = [f"M{self.slots[0].x + WIDTH} {self.slots[0].y}"]
        for left, right in pairwise(self.slots):
            middle = right.x - GAP / 2
            steps.append(f"H{left.x + WIDTH} C{middle} {left.y} {middle} {right.y} {right.x} {right.y}")
        return " ".join(steps)

    @property
    def label_at(self) -> tuple[float, float]:
        left, right = self.slots[:2]
        return right.x - GAP / 2, (left.y + right.y) / 2 + (15 if self.backward else -6 if left.y == right.y else 4)


@dataclass
class Drawing:
    width: int
    height: int
    boxes: list[Slot]
    arrows: list[Arrow]
    box: tuple[int, int] = (WIDTH, HEIGHT)


def columns_of(nodes: list[str], edges: list[MapEdge]) -> dict[str, int]:
    """Each node stands right of those that point to it. A cycle is broken at the node that is listed first."""
    sources = {node: {edge.source for edge in edges if edge.target == node} for node in nodes}
    columns: dict[str, int] = {}
    while waiting := [node for node in nodes if node not in columns]:
        node = next((node for node in waiting if sources[node] <= columns.keys()), waiting[0])
        neighbours = sources[node] | {edge.target for edge in edges if edge.source == node}
        columns[node] = 1 + max((columns[other] for other in neighbours & columns.keys()), default=-1)
    return columns


def draw(review_map: ReviewMap) -> Drawing:
    nodes = {node.id: node for node in review_map.nodes}
    edges = [edge for edge in review_map.edges if edge.source != edge.target and {edge.source, edge.target} <= {*nodes}]
    boxes = {name: Slot(column, nodes[name]) for name, column in columns_of(list(nodes), edges).items()}
    slots, arrows = list(boxes.values()), []
    for edge in edges:
        first, last = sorted((boxes[edge.source], boxes[edge.target]), key=lambda slot: slot.column)
        passing = [Slot(column) for column in range(first.column + 1, last.column)]
        arrows.append(Arrow(edge, [first, *passing, last]))
        slots += passing
        for left, right in pairwise(arrows[-1].slots):
            right.before.append(left)

    columns = [[slot for slot in slots if slot.column == n] for n in sorted({slot.column for slot in slots})]
    height = PITCH * max(map(len, columns), default=0)
    for column in columns:
        # A slot that stands level with those that lead to it makes for few crossings.
        column.sort(key=lambda slot: fmean([left.y for left in slot.before] or [0]))
        for row, slot in enumerate(column):
            slot.y = height / 2 + PITCH * (row - (len(column) - 1) / 2)
    return Drawing(2 * MARGIN + len(columns) * (WIDTH + GAP) - GAP, height, list(boxes.values()), arrows)
