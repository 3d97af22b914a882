"""Configuration of FLAT (Li, Yan, Qiu and Huang, ACL 2020)."""

from dataclasses import field
from typing import Any, ClassVar

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig

from latticework.configuration.base import LatticeworkConfig
from latticework.text.tags import ANY_TYPE, tag_names

PAD_ID = 0  # in each of FLAT's vocabularies
UNKNOWN_ID = 1


@strict
class FlatConfig(LatticeworkConfig):
    """Sizes and switches of a `FlatModel`.

    Args:
        entity_types: The labels, in the order that fixes their tags' ids.
        default_types: The labels that the pipeline returns unless it is asked for others. `None` means all.
        kept_types: The labels that the data of its last training did not have to mark, as under `--keep-labels`.
        open_hints: Whether a hint may have any type. The model then has one more label, for "this entry is meant".
        num_conventions: How many ways of labelling the model tells apart in training. It answers in the first.
        num_word_types: The built-in lexicon's word types, then one for a user's untyped entries and one per label.
        max_distance: Each of the four distances is clipped to this size, which bounds the position table.
            `None` is the paper's form.
        update_words: Whether words attend too, in all layers but the last. Otherwise they are only attended to.
        mark_words: Whether each word is also added to its first, inner and last characters. Not in the paper.
        residual: `False` leaves out the residual connections, as the paper's reference code does.
        character_dropout, bigram_dropout, word_dropout: How often training hides such a token's identity.
        encoder_config: The config of a pretrained encoder, for BERT + FLAT.
    """

    model_type = "latticework-flat"
    task = "lattice-ner"
    entry = "lattice_ner"
    stem = "Flat"
    auto_classes: ClassVar = {"AutoModelForTokenClassification": "ForTokenClassification"}
    summary = "It is a FLAT (Li et al., 2020), which finds named entities and takes a lexicon at call time."
    example = 'print(pipe("重庆人和药店开业了", lexicon=["人和药店"]))'
    credit = (
        "CC BY-SA 4.0, from Universal NER, Wikipedia and other corpora, of which MSRA, CLUENER, CMeEE and collected "
        "news, addresses and shop text state no licence. The built-in lexicon is from jieba (MIT, by Sun Junyi), "
        "Wikipedia and CC-CEDICT (CC BY-SA), GeoNames (CC BY), HanLP and OpenCC (Apache-2.0), and others that the card "
        "of Latticework's own checkpoint lists."
    )
    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}
    newest_format = 2

    format_version: int = 2
    entity_types: list[str] = field(default_factory=lambda: ["LOC", "ORG", "PER"])
    default_types: list[str] | None = None
    kept_types: list[str] = field(default_factory=list)
    open_hints: bool = False
    num_conventions: int = 1
    vocab_size: int = 8000
    bigram_vocab_size: int = 40000
    word_vocab_size: int = 20000
    num_word_types: int = 64
    pad_token_id: int = PAD_ID

    character_size: int = 128
    bigram_size: int = 32
    word_size: int = 128
    hidden_size: int = 160
    intermediate_size: int = 480
    num_hidden_layers: int = 3
    num_attention_heads: int = 8

    max_distance: int | None = 10
    update_words: bool = False
    mark_words: bool = True
    residual: bool = True

    character_dropout: float | int = 0.03
    bigram_dropout: float | int = 0.3
    word_dropout: float | int = 0.1
    embedding_dropout: float | int = 0.15
    hidden_dropout: float | int = 0.1

    encoder_config: dict[str, Any] | PreTrainedConfig | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        self.id2label = dict(enumerate(self.tags))
        self.label2id = {tag: index for index, tag in enumerate(self.tags)}
        super().__post_init__(**kwargs)

    @property
    def tags(self) -> list[str]:
        return tag_names([*self.entity_types, ANY_TYPE] if self.open_hints else self.entity_types)

    def validate_architecture(self) -> None:
        if self.hidden_size % self.num_attention_heads or self.hidden_size % 2:
            raise ValueError(
                f"hidden_size ({self.hidden_size}) must be even and a multiple of num_attention_heads "
                f"({self.num_attention_heads})."
            )
        if self.max_distance is not None and self.max_distance < 1:
            raise ValueError(f"max_distance must be at least 1, or None, not {self.max_distance}.")
        if not self.entity_types or len(set(self.entity_types)) < len(self.entity_types):
            raise ValueError(f"entity_types must list one or more distinct labels, not {self.entity_types}.")
        if not set(self.default_types or ()) <= set(self.entity_types):
            raise ValueError(f"default_types ({self.default_types}) must be among entity_types ({self.entity_types}).")
