"""The relation of every pair among a question's words and a schema's nodes."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from latticework.structures.database.schema import Cell, Column, Node, Schema, table_of

Ids = Mapping[str, int]


def word_relations(length: int, ids: Ids) -> NDArray[np.int64]:
    by_distance = np.array([ids[f"word {distance:+}"] for distance in range(-2, 3)])
    places = np.arange(length)
    relations: NDArray[np.int64] = by_distance[np.clip(places[None, :] - places[:, None], -2, 2) + 2]
    return relations


def node_relations(schema: Schema, nodes: Sequence[Node], ids: Ids) -> NDArray[np.int64]:
    """Start from the vaguest relation of each pair, and overwrite it by ever closer ones."""
    index = {node: place for place, node in enumerate(nodes)}
    is_column = np.array([isinstance(node, Column) for node in nodes], dtype=np.int64)
    kinds: NDArray[np.int64] = 2 * is_column[:, None] + is_column[None, :]
    owners = np.array([index[table_of(node)] for node in nodes])

    def by_kind(*names: str) -> NDArray[np.int64]:
        return np.take([ids[name] for name in names], kinds)

    apart = by_kind("other table", "table to column", "column to table", "other column")
    together = by_kind("same table", "has column", "column of", "sibling column")
    relations = np.where(owners[:, None] == owners[None, :], together, apart)

    def relate(one: Node, other: Node, forward: str, backward: str) -> None:
        if one in index and other in index:
            relations[index[one], index[other]], relations[index[other], index[one]] = ids[forward], ids[backward]

    for node in nodes:
        if isinstance(node, Column):
            relate(node, node, "same column", "same column")
            if node in schema.primary_keys:
                relate(node.table, node, "has primary key", "primary key of")
    joined = {key.tables for key in schema.keys}
    for key in schema.keys:
        child, parent = key.tables
        for column, target in zip(*key, strict=True):
            relate(column, target, "references", "referenced by")
        if child != parent:
            relate(key.columns[0], parent, "key to table", "table to key")
            relate(
                child, parent, *(["mutual table"] * 2 if (parent, child) in joined else ["parent table", "child table"])
            )
    return relations


def with_cells(
    relations: NDArray[np.int64], nodes: Sequence[Node], cells: Sequence[Cell], ids: Ids
) -> NDArray[np.int64]:
    """Extend the relations among nodes by those of cells, which follow them."""
    if not cells:
        return relations
    index = {node: place for place, node in enumerate(nodes)}
    columns = np.array([index[cell.column] for cell in cells])
    tables = np.array([index[cell.column.table] for cell in cells])
    places = np.arange(len(nodes))[:, None]
    owns = [places == columns, places == tables]  # each (nodes, cells)
    to_cells = np.select(owns, [ids["has cell"], ids["table to cell"]], ids["node to cell"])
    from_cells = np.select(owns, [ids["cell of"], ids["cell to table"]], ids["cell to node"]).T
    among_cells = np.where(columns[:, None] == columns, ids["sibling cell"], ids["other cell"])
    np.fill_diagonal(among_cells, ids["same cell"])
    return np.block([[relations, to_cells], [from_cells, among_cells]])
