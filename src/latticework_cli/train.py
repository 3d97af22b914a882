"""The commands that train and measure a model."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from latticework_cli import options
from latticework_cli.answers import to_json
from latticework_cli.display import show_change, show_scores
from latticework_cli.inputs import keep_formats, reading, refuse_to_overwrite
from latticework_cli.processes import is_first_process, rerun_on_every_gpu
from latticework_cli.tasks import make_task


def train(
    context: Context,
    task_name: Annotated[options.TaskName, Argument(metavar="TASK")],
    train_files: Annotated[
        list[str], Option("--train", metavar="DATA", help="A file, a folder or a Hub id. May be repeated.")
    ],
    output: Annotated[Path, Option(metavar="DIR", help="Receives the best checkpoint, and the states to resume.")],
    eval_file: Annotated[
        str | None, Option("--eval", metavar="DATA", help="Picks the best checkpoint. Default: a part of --train.")
    ] = None,
    origin: Annotated[
        str | None,
        Option("--from", metavar="CHECKPOINT", help="A checkpoint or a backbone. Default: the shipped checkpoint."),
    ] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from an untrained network.")] = False,
    max_minutes: Annotated[float | None, Option(help="Fit the run into this training time.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint in --output.")] = False,
    lexicon: options.LexiconFile = None,
    keep_labels: Annotated[
        bool, Option("--keep-labels", help="lattice-ner: add the data's labels to the model's own.")
    ] = False,
    database: options.Databases = None,
    decimal: options.Decimal = None,
    day_first: options.DayFirst = None,
    knowledge: options.Knowledge = None,
    definitions: options.Definitions = None,
    run: options.Run = None,
    depth: options.Depth = None,
    min_grade: options.MinGrade = None,
    pretrain: Annotated[bool, Option("--pretrain", help="passage-rerank: pre-train on plain text.")] = False,
    parser: options.Parser = None,
    skip_bad_records: options.SkipBadRecords = False,
    encoding: options.Encoding = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the data, at most.")] = None,
    batch_size: Annotated[int | None, Option(min=1)] = None,
    learning_rate: Annotated[float | None, Option(min=0)] = None,
    seed: Annotated[int | None, Option(min=0)] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any field of TrainingArguments. May be repeated.")
    ] = None,
) -> None:
    """Train a model on labelled data, and print its dev score before and after."""
    from datasets import concatenate_datasets

    from latticework.training.arguments import parse_arguments
    from latticework.training.run import hold_out, run_training, starting_point

    if from_scratch and origin:
        raise ValueError("Give either --from or --from-scratch.")
    ranking = {"knowledge": knowledge, "run": run, "depth": depth, "min_grade": min_grade, "pretrain": pretrain}
    arguments = {"seed": seed, "num_train_epochs": epochs, "per_device_train_batch_size": batch_size}
    chosen = arguments | {"learning_rate": learning_rate} | parse_arguments(settings or ())
    if not chosen.get("use_cpu"):
        rerun_on_every_gpu()
    labelling = {"lexicon": lexicon, "keep_labels": keep_labels}
    own = labelling | {"database": database, "definitions": definitions, "parser": parser}
    keep_formats(context, decimal, day_first, encoding)
    with reading(skip_bad_records, encoding):
        task = make_task(task_name, is_training=True, **own, **ranking)
        data = concatenate_datasets([task.read_for("train", path) for path in train_files])
        if eval_file:
            examples, dev = data, task.read_dev(eval_file)
        else:
            examples, dev = hold_out(data, limit=task.dev_size, needed=task.needed_rows(data))
    start = partial(starting_point, task, examples, origin, from_scratch)
    scores = run_training(task, start, examples, dev, output, max_minutes, resume=resume, **chosen)
    if is_first_process():
        show_scores(scores)
        show_change(task.metric, task.member.config.from_pretrained(output).dev_scores or {})


def evaluate(
    context: Context,
    task_name: Annotated[options.TaskName, Argument(metavar="TASK")],
    data: Annotated[str, Option("--data", metavar="DATA", help="A file, a folder or a Hub id.")],
    model: options.Model = None,
    lexicon: options.LexiconFile = None,
    force: options.Force = False,
    ignore_case: options.IgnoreCase = False,
    patterns: options.Patterns = None,
    database: options.Databases = None,
    decimal: options.Decimal = None,
    day_first: options.DayFirst = None,
    knowledge: options.Knowledge = None,
    definitions: options.Definitions = None,
    run: options.Run = None,
    depth: options.Depth = None,
    min_grade: options.MinGrade = None,
    run_output: Annotated[Path | None, Option(metavar="FILE", help="Write the ranking here, as a TREC run.")] = None,
    parser: options.Parser = None,
    skip_bad_records: options.SkipBadRecords = False,
    encoding: options.Encoding = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled data."""
    refuse_to_overwrite(run_output, data, run, knowledge)
    ranking = {"knowledge": knowledge, "run": run, "depth": depth, "min_grade": min_grade, "run_output": run_output}
    matching = {"lexicon": lexicon, "force": force, "ignore_case": ignore_case, "pattern": patterns}
    own = matching | {"database": database, "definitions": definitions, "parser": parser}
    keep_formats(context, decimal, day_first, encoding)
    with reading(skip_bad_records, encoding):
        task = make_task(task_name, is_training=False, **own, **ranking)
        examples = task.read_for("test", data)
    scores = task.score(task.member.load(model, device=device), examples)
    print(to_json(scores)) if as_json else show_scores(scores)
