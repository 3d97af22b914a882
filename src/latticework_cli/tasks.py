"""Builds a task's training and scoring from the options that `train` and `evaluate` share."""

from typing import TYPE_CHECKING, Any

from latticework_cli.inputs import read_lexicon
from latticework_cli.options import TaskName

if TYPE_CHECKING:
    from latticework.training.task import Task

OWN_OPTIONS = {
    TaskName.LATTICE_NER: {"lexicon", "force", "ignore_case", "pattern", "keep_labels"},
    TaskName.TEXT2SQL: {"database", "definitions"},
    TaskName.PASSAGE_RERANK: {"knowledge", "run", "depth", "min_grade", "run_output", "pretrain"},
    TaskName.TREE_GENERATION: {"parser"},
}
TRAINING_DEPTH = 20  # candidates per query: the hardest negatives, and a dev set that is quick to score


def make_task(name: TaskName, is_training: bool, **options: Any) -> "Task[Any]":
    given = {option: value for option, value in options.items() if value is not None and value is not False}
    if foreign := sorted(given.keys() - OWN_OPTIONS[name]):
        raise ValueError(f"--{foreign[0].replace('_', '-')} is not an option of {name}.")
    match name:
        case TaskName.LATTICE_NER:
            from latticework.training.flat import FlatTask

            matching = given.get("force", False), given.get("ignore_case", False), given.get("pattern")
            lexicon = read_lexicon(given.get("lexicon"), *matching)
            return FlatTask(lexicon=lexicon, keep_labels=given.get("keep_labels", False))
        case TaskName.TEXT2SQL:
            from latticework.training.shadowgnn import ShadowGnnTask

            return ShadowGnnTask(**given)
        case TaskName.PASSAGE_RERANK:
            from latticework import KnowledgeGraph
            from latticework.training.kerm import KermTask
            from latticework.training.kerm_pretraining import KermPretrainingTask

            task = KermPretrainingTask if given.pop("pretrain", False) else KermTask
            if "knowledge" in given:
                given["knowledge"] = KnowledgeGraph(given["knowledge"])
            defaults: dict[str, Any] = {"depth": TRAINING_DEPTH} if is_training else {}
            return task(**defaults | given)
        case TaskName.TREE_GENERATION:
            from latticework.training.iterative_expansion import IterativeExpansionTask

            return IterativeExpansionTask(**given)
