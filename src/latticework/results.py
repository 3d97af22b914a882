"""The shape of each task's result, from which come the server's OpenAPI page and a `Predictor`'s column types."""

from typing import Any

from typing_extensions import TypedDict  # before Python 3.12, pydantic refuses that of `typing`


class Evidence(TypedDict):
    word: str
    start: int
    end: int
    type: str | None
    source: str
    id: str | int | None


class NamedEntity(TypedDict):
    entity_group: str
    word: str
    start: int
    end: int
    score: float
    id: str | int | None
    evidence: list[Evidence]


class Redaction(TypedDict):
    text: str
    entities: list[NamedEntity]


class SchemaLink(TypedDict):
    start: int
    end: int
    table: str
    column: str | None
    value: Any
    kind: str


class UnusedWord(TypedDict):
    word: str
    start: int
    end: int


class Alternative(TypedDict):
    sql: str
    score: float


class SqlAnswer(TypedDict):
    sql: str | None
    score: float
    reason: str | None
    message: str | None
    explanation: str | None
    links: list[SchemaLink]
    unused_words: list[UnusedWord]
    alternatives: list[Alternative]
    columns: list[str] | None
    rows: list[list[Any]] | None
    truncated: bool


class GraphPath(TypedDict):
    triples: list[list[str]]
    sources: list[str]
    weight: float


class RankedPassage(TypedDict):
    corpus_id: int
    score: float
    probability: float
    text: str
    start: int
    end: int
    passage: dict[str, Any] | None
    paths: list[GraphPath]


class TreeNode(TypedDict):
    id: int
    form: str
    upos: str
    head: int
    deprel: str
    space_after: bool


class GeneratedSentence(TypedDict):
    generated_text: str
    conllu: str
    log_prob: float
    tree: list[TreeNode]
    levels: list[list[str]]


RESULTS: dict[str, Any] = {
    "lattice-ner": list[NamedEntity],
    "text2sql": SqlAnswer,
    "passage-rerank": list[RankedPassage],
    "tree-generation": list[GeneratedSentence],
}
