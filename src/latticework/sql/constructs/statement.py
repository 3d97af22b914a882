"""A whole statement: a query, two queries combined, or a summary of another statement's rows."""

from dataclasses import dataclass, field

from latticework.sql.choices import Place, Steps, resized
from latticework.sql.constructs.aggregates import FUNCTIONS, PHRASES
from latticework.sql.constructs.query import Query, derived_table
from latticework.sql.derivation import Skeleton
from latticework.sql.explainer import Explainer
from latticework.sql.syntax import exp
from latticework.sql.writing.writer import Writer
from latticework.structures.database.schema import Schema

MAX_QUERIES = 6
SET_OPERATIONS: dict[str, type[exp.SetOperation]] = {
    "union": exp.Union,
    "intersect": exp.Intersect,
    "except": exp.Except,
}
SET_PHRASES = {"union": "together with", "intersect": "as far as they are also", "except": "apart from"}
SUMMARIES = ("avg", "max", "min", "sum")  # of one value for each group
STATEMENTS = ("query", *SET_OPERATIONS, "count rows", "unanswerable", *SUMMARIES)


@dataclass
class Statement:
    rule: str = "query"
    queries: list[Query] = field(default_factory=list)
    inner: "Statement | None" = None  # whose rows are counted

    def outline(self, skeleton: Skeleton, width: int | None = None, is_inner: bool = False) -> Steps[None]:
        options = ["query", *(SET_OPERATIONS if skeleton.promised + 2 <= MAX_QUERIES else ())]
        if not skeleton.promised and not is_inner:
            options += ["count rows", "unanswerable"]
        if not is_inner:
            options += SUMMARIES
        place = Place("statement", len(skeleton.queries))
        self.rule = yield from skeleton.scope.choose("statement", options, self.rule, place)
        if self.rule == "count rows":
            self.inner = self.inner or Statement()
            yield from self.inner.outline(skeleton, width, is_inner=True)
        elif self.rule != "unanswerable":
            is_compound = self.rule in SET_OPERATIONS
            self.queries = resized(self.queries, 1 + is_compound, Query)
            skeleton.promised += len(self.queries)
            width = 1 if self.rule in SUMMARIES else width
            for query in self.queries:
                yield from query.outline(skeleton, width, is_compound)
                width = len(query.select)

    def write(self, writer: Writer, without_nulls: bool = False, is_sorted: bool = True) -> exp.Query:
        if self.inner is not None:
            rows = derived_table(self.inner.write(writer, is_sorted=False), "counted")
            return exp.Select(expressions=[exp.Count(this=exp.Star())], from_=exp.From(this=rows))
        if self.rule == "query":
            return self.queries[0].write(writer, without_nulls, is_sorted)
        sides = [query.write(writer, without_nulls, is_sorted=False) for query in self.queries]
        if self.rule in SUMMARIES:
            [groups] = sides
            groups.set("expressions", [exp.alias_(groups.expressions[0], "amount", copy=False)])
            summary = FUNCTIONS[self.rule](this=exp.column("amount"))
            return exp.Select(expressions=[summary], from_=exp.From(this=derived_table(groups, "grouped")))
        left, right = (
            exp.Select(expressions=[exp.Star()], from_=exp.From(this=derived_table(side, "sorted")))
            if query.order
            else side
            for query, side in zip(self.queries, sides, strict=True)
        )
        return SET_OPERATIONS[self.rule](this=left, expression=right, distinct=True)

    def explain(self, schema: Schema) -> str:
        if self.inner is not None:
            return f"the number of rows in: {self.inner.explain(schema)}"
        phrases = [query.explain(Explainer(schema, query)) for query in self.queries]
        if self.rule in SUMMARIES:
            return f"{PHRASES[self.rule].removesuffix(' of')} of these: {phrases[0]}"
        return f"; {SET_PHRASES.get(self.rule)} ".join(phrases)
