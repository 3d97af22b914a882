"""All that a request to the server may hold. A pipeline's keyword that is not listed here is refused."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from latticework.sql.dialects import DIALECTS

Name = Annotated[str, Field(description="A name from the server's config; never a path or a URL.")]
Sentence = Annotated[str, Field(max_length=2000)]
Count = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Fact = Annotated[list[str], Field(min_length=2, max_length=3)]
TypedWord = Annotated[list[str | None], Field(min_length=2, max_length=2)]


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Passage(BaseModel):
    """Its other keys come back with the result."""

    model_config = ConfigDict(extra="allow", strict=True)

    text: str


class LexiconEntry(Closed):
    type: str | None = None
    id: str | int | None = None
    aliases: list[str] | None = None
    mode: Literal["hint", "force", "block"] | None = None
    ignore_case: bool | None = None


class NerRequest(Closed):
    text: str
    lexicon: Name | dict[str, str | LexiconEntry | None] | list[str | TypedWord] | None = None
    types: str | list[str] | None = None
    redact: bool | None = None


class SqlRequest(Closed):
    question: Sentence
    database: Name | None = None
    ddl: Annotated[str, Field(max_length=200_000, description="A schema. It is parsed, and never run.")] | None = None
    execute: bool | None = None
    dialect: Literal[DIALECTS] | None = None  # type: ignore[valid-type]
    num_beams: Annotated[int, Field(ge=1)] | None = None
    min_score: Share | None = None
    max_rows: Count | None = None
    timeout: Annotated[float, Field(gt=0)] | None = None
    today: Annotated[str, Field(max_length=40, description="An ISO date. By default, the server's.")] | None = None


class GlossaryRow(Closed):
    term: str
    expansion: str | None = None
    definition: str | None = None


class RerankRequest(Closed):
    query: str
    passages: list[str | Passage]
    top_k: Count | None = None
    knowledge: Name | dict[str, str | list[str]] | list[Fact | GlossaryRow] | None = None
    use_knowledge: bool | None = None
    expand: bool | None = None
    min_probability: Share | None = None
    window: Annotated[int, Field(ge=1)] | None = None


class TreeRequest(Closed):
    template: Sentence | None = None
    num_return_sequences: Count | None = None
    seed: Count | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Share | None = None
    unique: bool | None = None
    keywords: list[str] | dict[str, str | None] | None = None
    tree: Annotated[str, Field(max_length=50_000, description="One sentence in CoNLL-U.")] | None = None
    require: list[str] | None = None
    ban: list[str] | None = None
    boost: dict[str, float] | None = None
    min_words: Count | None = None
    max_words: Count | None = None
    num_redraws: Count | None = None
    ban_words: list[str] | None = None
    best_of: Count | None = None
    rewrite: Sentence | None = None
    keep: list[str] | None = None
    num_rounds: Count | None = None


REQUESTS: dict[str, Any] = {
    "lattice-ner": NerRequest,
    "text2sql": SqlRequest,
    "passage-rerank": RerankRequest,
    "tree-generation": TreeRequest,
}
