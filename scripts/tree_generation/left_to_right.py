"""A GPT-2 with the size and the pieces of a `tree-generation` model, to compare it with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from torch.optim.lr_scheduler import LambdaLR
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

from latticework import IterativeExpansionPipeline
from latticework.configuration.base import IGNORED
from latticework.configuration.iterative_expansion import PAD_ID
from latticework.structures.tree.treebank import parse_conllu, to_text
from latticework.structures.tree.trees import TreeWord
from latticework.tokenization.base import pad_rows
from latticework.tokenization.iterative_expansion import LATER
from latticework.training.loop.budget import Budget
from latticework.training.loop.muon import Muon

MAX_PIECES = 64
BATCH_SIZE, LEARNING_RATE = 64, 4e-3  # as in the recipe


def new_gpt2(grow: IterativeExpansionPipeline) -> GPT2LMHeadModel:
    """The padding piece also begins and ends a sentence."""
    width = grow.model.config.hidden_size
    layers = round((grow.model.num_parameters() - grow.model.pieces.weight.numel()) / (12 * width**2))
    settings: dict[str, Any] = dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], PAD_ID)
    settings |= dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0)
    settings |= {"n_embd": width, "n_layer": layers, "n_head": grow.model.config.num_attention_heads}
    return GPT2LMHeadModel(
        GPT2Config(vocab_size=len(grow.tokenizer), n_positions=MAX_PIECES, activation_function="gelu", **settings)
    )


def train_gpt2(grow: IterativeExpansionPipeline, data: Dataset, output: Path, minutes: float) -> GPT2LMHeadModel:
    """Train with the recipe's optimiser and schedule, from the embeddings of `grow`, which is untrained."""
    model, budget = new_gpt2(grow), Budget(minutes)
    model.transformer.wte.weight.data[:] = grow.model.pieces.weight.data / 5

    def collate(examples: Sequence[dict[str, Any]]) -> dict[str, torch.Tensor]:
        trees = (tree for example in examples for tree in parse_conllu(example["conllu"].split("\n")))
        rows = [[PAD_ID, *(p for word in tree for p in grow.tokenizer.spell(word.form)), PAD_ID] for tree in trees]
        labels = torch.from_numpy(pad_rows([row[:MAX_PIECES] for row in rows], IGNORED))
        return {"input_ids": labels.clamp(min=0), "labels": labels}

    hidden = {weight for weight in model.transformer.h.parameters() if weight.dim() == 2}
    groups = [
        {
            "params": [w for w in model.parameters() if (w in hidden) == is_hidden],
            "orthogonal": is_hidden,
            "weight_decay": is_hidden / 20,
        }
        for is_hidden in (True, False)
    ]
    optimizer = Muon(groups, lr=LEARNING_RATE, betas=(0.9, 0.98))
    schedule = LambdaLR(optimizer, lambda _: budget.learning_rate_factor(10**6))
    settings: dict[str, Any] = {"max_steps": 10**6, "per_device_train_batch_size": BATCH_SIZE, "save_total_limit": 1}
    settings |= {"remove_unused_columns": False, "report_to": "none", "disable_tqdm": True, "eval_strategy": "no"}
    settings |= {"train_sampling_strategy": "group_by_length"}
    data = data.add_column("length", [tree.count("\n") for tree in data.to_dict()["conllu"]])
    trainer = Trainer(
        model, TrainingArguments(str(output), **settings), collate, data, optimizers=(optimizer, schedule)
    )
    trainer.add_callback(budget)
    trainer._evaluate = lambda *_, **__: {}  # type: ignore[method-assign]  # the budget asks for it; there is no dev set
    trainer.train()
    model.save_pretrained(output)
    model.eval()
    return model


def sample_gpt2(model: GPT2LMHeadModel, grow: IterativeExpansionPipeline, size: int, **sampling: float) -> list[str]:
    """Like the tree model, it keeps to whole words."""
    torch.manual_seed(0)
    later = [index for index, piece in enumerate(grow.tokenizer.pieces) if piece.startswith(LATER)]
    settings: dict[str, Any] = {"do_sample": True, "top_k": 0, "suppress_tokens": later, "max_length": 30} | sampling
    texts = []
    for start in range(0, size, 100):
        prompts = torch.full((min(100, size - start), 1), PAD_ID)
        for row in model.generate(prompts, attention_mask=torch.ones_like(prompts), **settings).tolist():
            words = [TreeWord(grow.tokenizer.pieces[piece], "X", 0, "") for piece in row if piece != PAD_ID]
            texts.append(to_text(grow.tokenizer.usage.space(words)) if words else "")
    return texts
