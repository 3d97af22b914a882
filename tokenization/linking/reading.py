"""A question with the part of its database that the model reads."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from latticework.sql.choices import Scope
from latticework.sql.grammar import RULES
from latticework.structures.database.schema import Cell, Node
from latticework.tokenization.linking.cell_links import CellLinks
from latticework.tokenization.linking.links import Question

MAX_LIMIT = 2**31


@dataclass
class Reading:
    question: Question
    nodes: list[Node]
    cells: list[Cell] = field(default_factory=list)
    cell_links: CellLinks | None = None
    rules: Collection[str] = frozenset(RULES)

    @cached_property
    def scope(self) -> Scope:
        question, schema = self.question, self.question.database.schema
        counts = [
            first for first, (value, _) in question.numbers.items() if isinstance(value, int) and 0 < value < MAX_LIMIT
        ]
        return Scope(
            schema,
            self.rules,
            self.nodes,
            self.cells,
            keys={key.columns[0]: key for key in schema.keys if key.columns[0] in self.places},
            length=len(question.words),
            numbers=list(question.numbers),
            counts=counts,
            periods=list(question.periods),
        )

    @cached_property
    def targets(self) -> list[Node | Cell]:
        """What a pointer may point at, beside the words."""
        return [*self.nodes, *self.cells]

    @cached_property
    def places(self) -> dict[Node | Cell, int]:
        return {target: place for place, target in enumerate(self.targets)}

    def position(self, target: Node | Cell) -> int:
        """Sort a cell in after its column."""
        return self.places[target.column if isinstance(target, Cell) else target]

    def name(self, target: Node | Cell) -> str:
        if not isinstance(target, Cell):
            return " ".join(self.question.database.names.words[target])
        assert self.cell_links is not None
        return self.cell_links.name(target)

    def matches(self) -> dict[Node | Cell, dict[int, int]]:
        """For each linked node and cell, the strength of each word's best match."""
        matches: dict[Node | Cell, dict[int, int]] = dict(self.question.matches().items())
        matches.update(self.cell_links.matches.items() if self.cell_links else ())
        return matches
