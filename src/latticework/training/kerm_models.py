"""Makes `passage-rerank` models: new ones on a backbone, and trained ones with other switches."""

from copy import deepcopy
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from latticework.hub.model_card import base_model_of
from latticework.io.files import StrPath
from latticework.passage_rerank import KermConfig, KermModel, KermPipeline, KermTokenizer, KnowledgeGraph
from latticework.training.transe import GraphVectors

BACKBONE = "cross-encoder/ms-marco-MiniLM-L6-v2"


def new_kerm(
    graph: KnowledgeGraph, backbone: StrPath = BACKBONE, vectors: GraphVectors | None = None, **settings: Any
) -> KermPipeline:
    """Put an untrained injector on an encoder or a cross-encoder, with `graph` as its built-in graph.

    Args:
        vectors: That graph's TransE vectors, for the paper's form. It also uses the last three layers and one key
            sentence, and reads neither names nor senses.
        settings: `KermConfig` fields.
    """
    pretrained = _with_one_score(backbone)
    pretrained.config._name_or_path = ""
    settings.setdefault("base_model", base_model_of(backbone))
    layers = range(pretrained.config.num_hidden_layers)
    form: dict[str, Any] = {"injector_layers": list(layers[::-2][:3][::-1]), "read_senses": True}
    if vectors is not None:
        form = {"injector_layers": list(layers[-3:]), "inject_names": False, "entity_size": vectors.entities.size(1)}
        form |= {"num_entities": len(vectors.entities), "num_relations": len(vectors.relations)}
    model = KermModel(
        KermConfig(backbone_config=pretrained.config, pad_token_id=pretrained.config.pad_token_id, **form | settings)
    )
    model.backbone.load_state_dict(pretrained.state_dict())
    with torch.no_grad():
        for table, values in zip((model.entities, model.relations), vectors or (), strict=False):
            table.get_parameter("weight")[1:] = values
    words = AutoTokenizer.from_pretrained(backbone, trust_remote_code=False)
    tokenizer = KermTokenizer.create(
        words, graph, use_key_sentence=vectors is not None, read_senses=model.config.read_senses
    )
    return KermPipeline(model=model, tokenizer=tokenizer, device="cpu")


def _with_one_score(backbone: StrPath) -> Any:
    """Of a cross-encoder with two labels, the score is the log-odds of the second."""
    config = AutoConfig.from_pretrained(backbone, trust_remote_code=False)
    is_classifier = any(name.endswith("ForSequenceClassification") for name in config.architectures or ())
    labels = config.num_labels if is_classifier else 1
    if labels > 2:
        names = ", ".join(config.id2label.values())
        raise ValueError(f"{backbone} has {labels} labels ({names}), but a re-ranker's backbone has one or two.")
    pretrained = AutoModelForSequenceClassification.from_pretrained(
        backbone, num_labels=labels, trust_remote_code=False
    )
    if labels == 2:
        output = getattr(pretrained.classifier, "out_proj", pretrained.classifier)
        output.weight.data = output.weight.data.diff(dim=0)
        output.bias.data = output.bias.data.diff()
        pretrained.config.num_labels = 1
        pretrained.config.problem_type = None
    return pretrained


def reconfigured(trained: KermPipeline, **settings: Any) -> KermPipeline:
    """Copy a model with other settings. It keeps every weight that it still has."""
    config = deepcopy(trained.model.config)
    config.update(settings)
    model = KermModel(config)
    model.load_state_dict(trained.model.state_dict(), strict=False)
    return KermPipeline(model=model, tokenizer=trained.tokenizer, device="cpu")
