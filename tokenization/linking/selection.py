"""Chooses the part of a schema that the encoder reads, when the whole is too long."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from latticework.configuration.shadowgnn import MATCHES
from latticework.structures.database.schema import Cell, Column, Node, Schema, Table, table_of
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.reading import Reading

WEIGHTS = {"in range": 0.02, "partial value": 0.15, "partial": 0.4, "value": 1.0, "exact": 1.0}
NEIGHBOUR_SHARE = 0.25
LINKED_CELL = 100.0  # a cell that a word matches comes before any other


def link_scores(question: Question) -> dict[Node, float]:
    """Score each linked node. A word counts for less the more tables it matches as well or better, as `name` does."""
    matches = question.matches()
    best: dict[int, dict[Table, int]] = defaultdict(dict)
    for node, strengths in matches.items():
        for word, strength in strengths.items():
            best[word][table_of(node)] = max(best[word].get(table_of(node), 0), strength)
    tables = {word: Counter(strengths.values()) for word, strengths in best.items()}

    def weight(word: int, strength: int) -> float:
        rivals = sum(count for other, count in tables[word].items() if other >= strength)
        return float(WEIGHTS[MATCHES[strength]] / rivals**0.5)

    return {node: sum(weight(*match) for match in strengths.items()) for node, strengths in matches.items()}


def relevance(question: Question) -> dict[Node, float]:
    """Rank a column by its links and its table; a table by its links, its columns' and its neighbours'."""
    schema, scores = question.database.schema, link_scores(question)
    own = {
        table: 2 * scores.get(table, 0) + sum(sorted(scores.get(column, 0) for column in columns)[-3:])
        for table, columns in schema.tables.items()
    }
    near = {table: max((own[other] for other in schema.neighbours[table]), default=0) for table in own}
    keys = schema.primary_keys | {column for key in schema.keys for column in key.columns}
    return {
        column: own[table] + NEIGHBOUR_SHARE * near[table] + 4 * scores.get(column, 0) + 0.01 * (column in keys)
        for table, columns in schema.tables.items()
        for column in columns
    }


def select(schema: Schema, priorities: Mapping[Node, float], size: Callable[[Node], int], room: int) -> list[Node]:
    """Fill the room with the columns of highest priority and their tables, and return them in the schema's order."""
    chosen: set[Node] = set()
    for node in sorted(priorities, key=priorities.__getitem__, reverse=True):
        if isinstance(node, Column):
            new: set[Node] = {node, node.table}
            new -= chosen
            if (needed := sum(map(size, new))) <= room or not chosen:
                chosen |= new
                room -= needed
            if room <= 0:
                break
    return [node for node in schema.nodes if node in chosen]


def cell_relevance(whole: Reading, columns: Mapping[Node, float]) -> dict[Cell, float]:
    """Rank a cell by its links, and else by its column. A column with few cells is cheap to read whole."""
    matches = whole.cell_links.matches if whole.cell_links else {}
    sizes = Counter(cell.column for cell in whole.cells)
    return {
        cell: LINKED_CELL * max(matches.get(cell, {0: 0}).values()) + columns[cell.column] + 1 / sizes[cell.column]
        for cell in whole.cells
    }


def select_cells(
    nodes: list[Node], priorities: Mapping[Cell, float], size: Callable[[Cell], int], room: int
) -> list[Cell]:
    """Fill the room with the cells of highest priority whose columns are read, and return them in their own order."""
    columns, chosen = set(nodes), set()
    for cell in sorted(priorities, key=priorities.__getitem__, reverse=True):
        if room > 0 and cell.column in columns and size(cell) <= room:
            chosen.add(cell)
            room -= size(cell)
    return [cell for cell in priorities if cell in chosen]
