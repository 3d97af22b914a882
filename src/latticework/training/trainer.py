"""The family's `Trainer`."""

from collections.abc import Collection
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import broadcast_object_list
from datasets import Dataset
from torch.optim.lr_scheduler import LambdaLR
from transformers import PreTrainedModel, PrinterCallback, Trainer, TrainingArguments

from latticework.pipelines.base import LatticeworkPipeline
from latticework.training.loop.budget import Budget
from latticework.training.loop.muon import Muon, hidden_matrices
from latticework.training.loop.progress import ProgressDisplay
from latticework.training.loop.sampler import LengthSampler
from latticework.training.task import Task


class LatticeworkTrainer(Trainer):
    """Trains within a `Budget`, and judges checkpoints by the task's score of the whole pipeline."""

    def __init__(
        self,
        task: Task[Any],
        pipeline: LatticeworkPipeline,
        train: Dataset,
        dev: Dataset,
        args: TrainingArguments,
        budget: Budget,
        chosen: Collection[str] = (),
    ) -> None:
        """`chosen` names the arguments that the user has set. Some of them replace our schedule or our order."""
        self.task, self.pipeline, self.budget, self.chosen = task, pipeline, budget, set(chosen)
        self.scores: dict[int, dict[str, Any]] = {}  # by step
        self.data = task.prepare(pipeline, train)
        self.display = ProgressDisplay(budget, quiet=args.process_index != 0)
        super().__init__(
            model=pipeline.model,
            args=args,
            data_collator=self.data.collator,  # type: ignore[arg-type]
            train_dataset=self.data.examples,
            eval_dataset=dev,
            processing_class=pipeline.tokenizer,
            callbacks=[budget, self.display],
        )
        self.remove_callback(PrinterCallback)
        self.pipeline.device = args.device
        self.examples_per_batch = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
        self.items_per_batch = fmean(self.data.lengths) * self.examples_per_batch

    def train(self, *args: Any, **kwargs: Any) -> Any:
        with self.display.bar:
            return super().train(*args, **kwargs)

    def compute_loss(
        self, model: torch.nn.Module, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """Divide the summed loss by an average batch's items.

        Batches are grouped by length, so their own counts would give each token of a short example several times the
        weight of others. The divisor is a plain number, as DataParallel cannot split a tensor without an axis.
        """
        return super().compute_loss(model, inputs, return_outputs, self.items_per_batch)

    def score(self) -> dict[str, Any]:
        """All processes take the first one's scores, so that they agree on the best checkpoint."""
        scores = self.task.score(self.pipeline, self.eval_dataset) if self.is_world_process_zero() else None
        agreed: dict[str, Any] = broadcast_object_list([scores])[0]
        return agreed

    def final_scores(self) -> dict[str, Any]:
        step = self.state.best_global_step if self.args.load_best_model_at_end else self.state.global_step
        return self.scores.get(step or -1) or self.score()

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        scores = self.scores[self.state.global_step] = self.score()
        metrics = {f"eval_{self.task.metric}": scores[self.task.metric]}
        metrics |= {f"eval_{name}": value for name, value in scores.items() if isinstance(value, float)}
        if scores[self.task.metric] == self.state.best_metric:
            self.state.best_metric = None  # so the later checkpoint wins a tie, of which a small dev set has many
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            model = self.pipeline.model
            backbones = [module for module in model.children() if isinstance(module, PreTrainedModel)]
            pretrained = {parameter for backbone in backbones for parameter in backbone.parameters()}
            decayed = set(self.get_decay_parameter_names(model))
            optimizer, options = self.get_optimizer_cls_and_kwargs(self.args, model)
            matrices: set[torch.nn.Parameter] = set()
            if self.task.uses_muon and optimizer is torch.optim.AdamW:
                optimizer, matrices = Muon, hidden_matrices(model) - pretrained
                options["precision"] = torch.bfloat16 if self.args.bf16 else torch.float32
            groups: dict[tuple[float, float, bool], list[torch.nn.Parameter]] = {}
            for name, parameter in model.named_parameters():
                rate = self.args.learning_rate * (self.task.backbone_rate if parameter in pretrained else 1)
                decay = self.args.weight_decay * (name in decayed)
                groups.setdefault((rate, decay, parameter in matrices), []).append(parameter)
            settings = ("lr", "weight_decay", "orthogonal")
            self.optimizer = optimizer(
                [dict(zip(settings, key, strict=True), params=params) for key, params in groups.items()], **options
            )
        return self.optimizer

    def get_decay_parameter_names(self, model: torch.nn.Module) -> list[str]:
        """Spare embeddings: decay would fade the pretrained vectors of all tokens that training seldom sees."""
        tables = {f"{name}.weight" for name, module in model.named_modules() if isinstance(module, torch.nn.Embedding)}
        return [name for name in super().get_decay_parameter_names(model) if name not in tables]

    def create_scheduler(self, num_training_steps: int, optimizer: torch.optim.Optimizer | None = None) -> Any:
        optimizer = optimizer or self.create_optimizer()
        if self.chosen & {"lr_scheduler_type", "lr_scheduler_kwargs", "warmup_steps"}:
            return super().create_scheduler(num_training_steps, optimizer)
        self.lr_scheduler = LambdaLR(optimizer, lambda _: self.budget.learning_rate_factor(num_training_steps))
        return self.lr_scheduler

    def _get_train_sampler(self, train_dataset: Dataset | None = None) -> Any:
        if "train_sampling_strategy" in self.chosen:
            return super()._get_train_sampler(train_dataset)
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        return LengthSampler(self.data.lengths, self.examples_per_batch, seed)
