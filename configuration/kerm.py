"""Configuration of KERM (Dong, Liu, Cheng, Wang, Cheng, Niu and Yin, SIGIR 2022)."""

from dataclasses import field
from typing import Any, ClassVar

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, BertConfig, PreTrainedConfig

from latticework.configuration.base import LatticeworkConfig

BACKBONE_TYPES = ("bert", "roberta", "xlm-roberta", "camembert", "ernie", "electra")
FETCH_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "token")  # they hold for a backbone too
SENTENCE_RELATIONS = ("follows", "precedes", "is unrelated")
EDGE_KINDS = 5  # padding, then the built-in graph's and a user's edges, each forward and backward
BRIDGE_FEATURES = 8
USED = 0.25  # a less likely sense is neither read nor reported. Two that the context cannot tell apart stay above this
MENTION_FEATURES, PAIR_FEATURES = 16, 3  # of a sense: those that its own text gives, and those that need both


@strict
class KermConfig(LatticeworkConfig):
    """Sizes and switches of a `KermModel`.

    Args:
        backbone_config: The config of a BERT-style encoder or cross-encoder.
        backbone_name, backbone_revision, backbone_hash: Set only if the checkpoint lacks the backbone's weights: the
            repository and the commit to fetch them from, and the SHA-256 of its `model.safetensors`.
        fetch_vocabulary: Whether `tokenizer.json` comes from there too.
        injector_layers: The backbone's layers that take in knowledge. The paper's are `[-3, -2, -1]`, but what enters
            the last layer's feed-forward block reaches `[CLS]` only with `read_senses`.
        num_rounds: Rounds of the Graph Meta Network in each of them.
        num_entities, num_relations: If not 0, the built-in graph's have vectors of their own, as in the paper.
            Otherwise every vector is derived from a name, and so a graph may be swapped after training.
        inject_names: Whether the two ends of a path may also read each other's name. Not in the paper.
        read_senses: Whether a term's expansion and definition are read wherever it occurs, if the context agrees. Not
            in the paper, nor in format 1.
        language, credits: For the model card. With the language "en", text in other scripts also gets a warning.
        pretraining_heads: Whether the model has the heads for masked words and sentence relations.
    """

    model_type = "latticework-kerm"
    task = "passage-rerank"
    entry = "passage_rerank"
    stem = "Kerm"
    auto_classes: ClassVar = {"AutoModelForSequenceClassification": "Model"}
    keys_to_ignore_at_inference: ClassVar = ["hidden_states", "logits", "sense_logits"]
    summary = "It is a KERM (Dong et al., 2022), which ranks passages and takes a glossary or a graph at call time."
    example = 'print(pipe("PO limit", ["A purchase order has a limit."], knowledge={"PO": "purchase order"}))'
    credit = (
        "CC BY 4.0, from MedQuAD, SciFact and ms-marco-MiniLM-L6-v2. That backbone is published under Apache-2.0, and "
        "was trained on MS MARCO, whose terms allow non-commercial research only. The built-in graph is from WordNet "
        "3.0, copyright 2006 by Princeton University, under the WordNet licence."
    )
    sub_configs: ClassVar[dict[str, Any]] = {"backbone_config": AutoConfig}

    newest_format = 2

    format_version: int = 2
    language: str | None = None
    credits: str | None = None
    backbone_config: dict[str, Any] | PreTrainedConfig = field(
        default_factory=lambda: BertConfig(id2label={0: "score"})
    )
    backbone_name: str | None = None
    backbone_revision: str | None = None
    backbone_hash: str | None = None
    fetch_vocabulary: bool = False
    freeze_backbone: bool = False
    pad_token_id: int | None = 0

    injector_layers: list[int] = field(default_factory=lambda: [-4, -3, -2])
    entity_size: int = 64
    num_rounds: int = 2
    num_entities: int = 0
    num_relations: int = 0
    inject_names: bool = True
    read_senses: bool = False
    pretraining_heads: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.backbone_config, dict):
            self.backbone_config = AutoConfig.for_model(**self.backbone_config)
        if len(self.id2label or ()) != 1:  # format 1 stored the two stock labels
            self.id2label, self.label2id = {0: "score"}, {"score": 0}
        super().__post_init__(**kwargs)

    def validate_architecture(self) -> None:
        assert isinstance(self.backbone_config, PreTrainedConfig)
        if self.backbone_config.model_type not in BACKBONE_TYPES:
            raise ValueError(
                f"The backbone is a {self.backbone_config.model_type}, but must be one of {', '.join(BACKBONE_TYPES)}."
            )
        depth = self.backbone_config.num_hidden_layers
        if not all(-depth <= layer < depth for layer in self.injector_layers):
            raise ValueError(f"injector_layers ({self.injector_layers}) must name some of the backbone's {depth}.")
        if not self.injector_layers and not self.inject_names:
            raise ValueError("Without injector_layers and without inject_names, no knowledge reaches the backbone.")
