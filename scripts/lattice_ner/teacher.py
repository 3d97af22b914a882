"""The teacher: the base FLAT with the lower layers of BERT grafted on, fine-tuned on the modern sentences."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel

from latticework import FlatConfig, FlatModel, FlatPipeline
from latticework.corpora.ner import to_dataset
from latticework.training.flat import FlatTask
from latticework.training.flat_augmentation import Rates
from latticework.training.flat_models import adapt_flat, load_encoder_tokenizer
from latticework.training.run import run_training
from scripts.lattice_ner import corpora
from scripts.lattice_ner.base import BERT

LAYERS = 9  # of BERT's twelve, which leaves time to label a third more text
FROZEN_LAYERS = 2
# The teacher sees a sentence once or twice.
NO_DROPOUT: dict[str, Any] = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
PROJECTION = "character_embeddings.projection.weight"


class TeacherTask(FlatTask):
    backbone_rate = 0.08


def grafted(base: FlatPipeline) -> FlatPipeline:
    encoder = AutoModel.from_pretrained(BERT, num_hidden_layers=LAYERS, **NO_DROPOUT)
    encoder_config = encoder.config.to_dict() | {"_name_or_path": "", "dtype": None}
    model = FlatModel(FlatConfig.from_dict(base.model.config.to_dict() | {"encoder_config": encoder_config}))

    weights = base.model.state_dict() | {f"encoder.{name}": weight for name, weight in encoder.state_dict().items()}
    for_encoder = model.state_dict()[PROJECTION][:, weights[PROJECTION].size(1) :]
    weights[PROJECTION] = torch.cat([weights[PROJECTION], for_encoder], dim=1)
    model.load_state_dict({name: weights[name] for name in model.state_dict()})
    model.get_submodule("encoder.embeddings").requires_grad_(False)
    for layer in range(FROZEN_LAYERS):
        model.get_submodule(f"encoder.encoder.layer.{layer}").requires_grad_(False)

    base.tokenizer.encoder_tokenizer = load_encoder_tokenizer(BERT)
    return FlatPipeline(model=model, tokenizer=base.tokenizer, device="cpu")


def train_teacher(base: FlatPipeline, output: Path, max_minutes: float, bf16: bool) -> None:
    task = TeacherTask(rates=Rates(swap=0.1, alike=0, respace=0.04, latin=0, lexicon=0))
    train = to_dataset(corpora.real().train + corpora.work().train * 2)
    dev = to_dataset(corpora.work().held_out)

    def start() -> FlatPipeline:
        return grafted(adapt_flat(base, train["text"], corpora.LABELS))

    settings: dict[str, Any] = {"num_train_epochs": 2, "bf16": bf16, "eval_strategy": "no", "save_strategy": "no"}
    run_training(task, start, train, dev, output, max_minutes, **settings)
