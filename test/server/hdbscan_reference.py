"""HDBSCAN with min_points 1, top-down from its definition, for points without tied distances."""

import math
from dataclasses import dataclass, field

Point = tuple[float, ...]
Edge = tuple[float, int, int]


@dataclass(eq=False)
class Node:
    members: set[int]
    birth: float
    parent: "Node | None"
    death: float = 0
    children: list["Node"] = field(default_factory=list)
    exits: dict[int, float] = field(default_factory=dict)
    """The distance at which each point that is in no child leaves."""

    def list_subtree(self) -> list["Node"]:
        return [self, *(node for child in self.children for node in child.list_subtree())]

    def compute_stability(self) -> float:
        return sum(1 / self.exits.get(point, self.death) - 1 / self.birth for point in self.members)


def build_spanning_tree(points: list[Point]) -> list[Edge]:
    nearest = {index: (math.dist(points[0], point), 0) for index, point in enumerate(points) if index > 0}
    edges = []
    while nearest:
        added = min(nearest, key=nearest.__getitem__)
        edges.append((*nearest.pop(added), added))
        for index, link in nearest.items():
            nearest[index] = min(link, (math.dist(points[added], points[index]), added))
    return sorted(edges)


def find_component(start: int, edges: list[Edge]) -> set[int]:
    neighbors: dict[int, list[int]] = {start: []}
    for _, a, b in edges:
        neighbors.setdefault(a, []).append(b)
        neighbors.setdefault(b, []).append(a)
    component, stack = {start}, [start]
    while stack:
        reached = set(neighbors[stack.pop()]) - component
        component |= reached
        stack += reached
    return component


def split_node(node: Node, edges: list[Edge], min_size: int) -> Node:
    remaining = node.members
    while remaining:
        edges = [edge for edge in edges if edge[1] in remaining and edge[2] in remaining]
        node.death, a, _ = edges.pop()
        first = find_component(a, edges)
        parts = [part for part in (first, remaining - first) if len(part) >= min_size]
        node.exits |= dict.fromkeys(remaining.difference(*parts), node.death)
        remaining = parts[0] if len(parts) == 1 else set()
        if len(parts) == 2:
            node.children = [split_node(Node(part, node.death, node), edges, min_size) for part in parts]
    return node


class ReferenceHdbscan:
    def __init__(self, points: list[Point], min_size: int) -> None:
        self.root = split_node(
            Node(set(range(len(points))), math.inf, None), build_spanning_tree(points), min_size
        )
        self.last_nodes = {point: node for node in self.root.list_subtree() for point in node.exits}

    def get_exit(self, point: int) -> float:
        return self.last_nodes[point].exits[point]

    def compute_glosh(self, point: int) -> float:
        return 1 - min(node.death for node in self.last_nodes[point].list_subtree()) / self.get_exit(point)

    def list_members(self, node: Node, epsilon: float = 0) -> set[int]:
        max_exit = (epsilon or node.death) if node is self.root else math.inf
        return {point for point in node.members if self.get_exit(point) <= max_exit}

    def select_clusters(
        self,
        *,
        selection: str = "eom",
        allow_single_cluster: bool = False,
        selection_epsilon: float = 0,
        max_cluster_size: float = math.inf,
    ) -> list[Node]:
        def select_below(node: Node) -> list[Node]:
            descendants = [cluster for child in node.children for cluster in select_below(child)]
            if node is self.root and not allow_single_cluster:
                return descendants
            if selection == "leaf":
                return descendants or [node]
            is_stable = node.compute_stability() >= sum(map(Node.compute_stability, descendants))
            return [node] if is_stable and len(self.list_members(node)) <= max_cluster_size else descendants

        def find_ancestor(node: Node) -> Node:
            while (
                node.parent
                and node.birth < selection_epsilon
                and (node.parent.parent or allow_single_cluster)
            ):
                node = node.parent
            return node

        ancestors = set(map(find_ancestor, select_below(self.root)))
        return [node for node in ancestors if not any(node.members < other.members for other in ancestors)]
