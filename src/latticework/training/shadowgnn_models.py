"""New ShadowGNN models, and trained ones that grow to today's grammar."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from latticework.io.files import StrPath
from latticework.text2sql import ShadowGnnConfig, ShadowGnnModel, ShadowGnnPipeline, ShadowGnnTokenizer

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
UNLIKELY = -4.0  # the first logit of a new rule, and of a gap
# The tensors that have a row for each item of a vocabulary, by the ends of their names.
TABLES = {
    "marks.weight": "marks",
    "node_types.weight": "marks",
    "prior.weight": "links",
    "relation_keys.weight": "relations",
    "relation_values.weight": "relations",
    "relation_head.weight": "relations",
    "relation_head.bias": "relations",
    "rules.weight": "rules",
    "rule_head.weight": "rules",
    "rule_head.bias": "rules",
    "steps.0.weight": "symbols",
    "steps.1.weight": "clauses",
}


def new_shadowgnn(backbone: StrPath = ENCODER, **settings: Any) -> ShadowGnnPipeline:
    """Make a model around a pretrained encoder, whose own dropout is turned off: on a CPU it is slow."""
    encoder = AutoModel.from_pretrained(backbone, trust_remote_code=False)
    encoder.config.update({"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "_name_or_path": ""})
    config = ShadowGnnConfig(encoder_config=encoder.config, pad_token_id=encoder.config.pad_token_id, **settings)
    model = ShadowGnnModel(config)
    model.encoder.load_state_dict({k: v for k, v in encoder.state_dict().items() if not k.startswith("pooler.")})
    tokenizer = ShadowGnnTokenizer.create(AutoTokenizer.from_pretrained(backbone, trust_remote_code=False), config)
    return ShadowGnnPipeline(model=model, tokenizer=tokenizer, device="cpu")


def grow_shadowgnn(trained: ShadowGnnPipeline) -> ShadowGnnPipeline:
    """Give a model the rules, relations and marks that are newer than it. It keeps all that it has learnt."""
    old, newest = trained.model.config, ShadowGnnConfig()
    if old.format_version == newest.format_version and old.vocabularies == newest.vocabularies:
        return trained
    config = ShadowGnnConfig.from_dict(old.to_dict() | newest.vocabularies | {"format_version": newest.format_version})
    model = ShadowGnnModel(config)
    weights = model.state_dict()
    weights["decoder.rule_head.bias"].fill_(UNLIKELY)
    weights["gap_head.bias"].fill_(UNLIKELY)
    for name, learnt in trained.model.state_dict().items():
        table = next((table for ending, table in TABLES.items() if name.endswith(ending)), None)
        if table is None or name.startswith("encoder."):
            weights[name].copy_(learnt)
        else:
            _copy_rows(learnt, old.vocabularies[table], weights[name], config.vocabularies[table])
    tokenizer = ShadowGnnTokenizer.create(trained.tokenizer, config)
    return ShadowGnnPipeline(model=model, tokenizer=tokenizer, device="cpu")


def _copy_rows(learnt: Tensor, old_items: list[str], grown: Tensor, new_items: list[str]) -> None:
    """A tensor may hold several tables, one after another."""
    rows: Mapping[str, int] = {item: row for row, item in enumerate(new_items)}
    places = torch.tensor([rows[item] for item in old_items])
    for old_table, new_table in zip(learnt.split(len(old_items)), grown.split(len(new_items)), strict=True):
        new_table[places] = old_table
