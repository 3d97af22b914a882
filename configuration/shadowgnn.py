"""Configuration of ShadowGNN (Chen, Chen, Zhao, Cao, Xu, Zhu and Yu, NAACL 2021)."""

from dataclasses import field
from typing import Any, ClassVar

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, BertConfig, PreTrainedConfig

from latticework.configuration.base import LatticeworkConfig, check_heads
from latticework.sql.choices import CLAUSES
from latticework.sql.grammar import RULES, SYMBOLS
from latticework.structures.database.schema import COLUMN_TYPES

# How a word and a node match, from weak to strong. "in range" is a number or a date that the column could hold.
MATCHES = ("none", "in range", "partial value", "partial", "value", "exact")
LINKS = [f"{kind}: {match}" for kind in ("table", "column", "cell") for match in MATCHES]
EDGES = ["has column", "column of", "has primary key", "primary key of", "references", "referenced by"]
RELATIONS = [
    "padding",
    *EDGES,
    *(f"word {distance:+}" for distance in range(-2, 3)),
    *("same column", "sibling column", "other column", "column to table", "table to column"),
    *("same table", "parent table", "child table", "mutual table", "other table", "key to table", "table to key"),
    *("has cell", "cell of", "table to cell", "cell to table", "same cell", "sibling cell", "other cell"),
    *("node to cell", "cell to node"),
    *(f"word to {link}" for link in LINKS),
    *(f"word from {link}" for link in LINKS),
]
SHAPES = ("lower case", "capitalised", "quoted", "number")
MARKS = [
    "padding",
    *(f"word: {shape}" for shape in SHAPES),
    "table",
    *(f"column: {kind}" for kind in COLUMN_TYPES),
    *("word goes on", "name goes on", "primary key", "foreign key", "no key"),
    *("cell", "computed", "metric", "period begins", "period goes on"),
    *LINKS,
]


@strict
class ShadowGnnConfig(LatticeworkConfig):
    """Sizes and switches of a `ShadowGnnModel`.

    Args:
        encoder_config: The config of a pretrained BERT or RoBERTa.
        num_projection_layers, num_relation_layers: Either may be 0, for the paper's "RAT only" and "GPNN only".
        abstract_schema: `False` leaves the projection layers one schema stream, with names: the paper's "R-GCN".
        keep_semantic_schema: Whether the named stream goes on beside the abstract one. The paper drops it.
        usage_weight: The weight of a second loss, on which nodes the query uses. Not in the paper.
        gap_weight: The weight of a third, on whether any word asks for what the database lacks. Format 1 has none.
        rules, symbols, clauses, relations, links, marks: The vocabularies, in the order that fixes their ids.
        calibration: The weights of the logistic model that turns a query's evidence into its score.
        min_score: The pipeline's default score below which it abstains.
    """

    model_type = "latticework-shadowgnn"
    task = "text2sql"
    entry = "text2sql"
    stem = "ShadowGnn"
    keys_to_ignore_at_inference: ClassVar = ["hidden_states", "logits", "memory"]
    summary = (
        "It is a ShadowGNN (Chen et al., 2021), which turns a question about your database into SQL. It needs sqlglot."
    )
    example = (
        "\nimport pathlib, tempfile\n\n"
        'table = pathlib.Path(tempfile.mkdtemp(), "singers.csv")\n'
        'table.write_text("name,age\\nAda,31\\nBo,25\\n")\n'
        'print(pipe("How many singers are over 30?", database=table, execute=True))'
    )
    credit = "CC BY-SA 4.0, from Spider (Yu et al., 2018), Spider-Syn (MIT) and all-MiniLM-L6-v2 (Apache-2.0)."
    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}
    newest_format = 2

    format_version: int = 2
    encoder_config: dict[str, Any] | PreTrainedConfig = field(default_factory=BertConfig)
    pad_token_id: int | None = 0
    hidden_size: int = 256
    intermediate_size: int = 512
    num_attention_heads: int = 8
    num_projection_layers: int = 1
    num_relation_layers: int = 3
    num_decoder_layers: int = 2
    num_bases: int = 3
    hidden_dropout: float | int = 0.1

    abstract_schema: bool = True
    keep_semantic_schema: bool = True
    usage_weight: float | int = 0.5
    gap_weight: float | int = 1.0

    rules: list[str] = field(default_factory=RULES.copy)
    symbols: list[str] = field(default_factory=lambda: list(SYMBOLS))
    clauses: list[str] = field(default_factory=lambda: list(CLAUSES))
    relations: list[str] = field(default_factory=RELATIONS.copy)
    links: list[str] = field(default_factory=LINKS.copy)
    marks: list[str] = field(default_factory=MARKS.copy)

    calibration: dict[str, float] = field(default_factory=lambda: {"log_odds": 1.0})
    min_score: float | int = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        super().__post_init__(**kwargs)

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        """What the tokenizer must share with the model."""
        return {name: getattr(self, name) for name in ("rules", "symbols", "clauses", "relations", "links", "marks")}

    def validate_architecture(self) -> None:
        check_heads(self.hidden_size, self.num_attention_heads)
