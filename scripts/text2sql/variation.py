"""Varies the recipe's examples as they are drawn."""

import json
import random
from functools import cache
from pathlib import Path
from typing import Any

from latticework import Database, ShadowGnnTokenizer
from latticework.structures.database.database import as_database
from latticework.tokenization.collators.shadowgnn import read_target
from latticework.training.shadowgnn import Batch
from scripts.common.corpus_folder import corpus_folder
from scripts.text2sql.business import Example, opened
from scripts.text2sql.flags import flag_question
from scripts.text2sql.spider import read_split

WITH_DEFINITIONS = 0.4  # of the business questions that do not need them
REWORDED = 0.15  # of Spider's are drawn in Spider-Syn's wording
DESCRIBED = 0.15  # of Spider's read its cleaned names in place of the raw ones
CASUAL = 0.12  # lose their capitals, quotation marks and final sign
FLAGS = 0.03  # of the business questions give way to one about a flag
OFF_TOPIC = 0.006
SMALL_TALK = """
    Will it rain tomorrow?|Tell me a joke.|Who are you?|What time is it?|hello|How do I bake bread?|Thanks a lot!|
    What is the meaning of life?|Translate this into French.|Who won the World Cup?|asdf qwer|Write a poem.|
    What's the capital of Mongolia?|How are you today?|Is it cold outside?|What should I eat tonight?|Can you help me?|
    How tall is Mount Everest?|What's new?|Why is the sky blue?|How many moons does Jupiter have?|Play some jazz.
"""
COLUMNS = ("question", "query", "database", "today")


class Variation:
    """A `datasets` transform. It draws from the global `random`, whose state `Trainer` seeds, saves and restores.

    An example that cannot be taught gives way to another, which spares reading them all before a run.
    """

    def __init__(self, examples: list[Example], tokenizer: ShadowGnnTokenizer) -> None:
        self.examples, self.tokenizer = examples, tokenizer
        original, reworded = (read_split(name).to_dict()["question"] for name in ("train_spider", "spider_syn_train"))
        self.rewordings = dict(zip(original, reworded, strict=True))

    def __call__(self, batch: Batch) -> Batch:
        examples = [self.teachable(dict(zip(batch, row, strict=True))) for row in zip(*batch.values(), strict=True)]
        return {column: [example[column] for example in examples] for column in COLUMNS}

    def teachable(self, example: Example) -> Example:
        while True:
            varied = self.vary(example)
            try:
                read_target(varied, self.tokenizer)
            except ValueError:
                rivals = random.sample(self.examples, 8)
                example = min(rivals, key=lambda rival: abs(len(rival["question"]) - len(varied["question"])))
            else:
                return varied

    def vary(self, example: Example) -> Example:
        question, query, path = example["question"], example["query"], example["database"]
        if example["kind"] == "spider":
            database = _described(path) if random.random() < DESCRIBED else as_database(path)
            question = self.rewordings[question] if random.random() < REWORDED else question
        elif example["kind"] == "bird":
            database = opened(path, False)
        else:
            database = opened(path, example["defined"] or random.random() < WITH_DEFINITIONS)
            if random.random() < FLAGS:
                question, query = flag_question(database) or (question, query)
        if random.random() < OFF_TOPIC:
            question, query = self.foreign_question(database), ""
        if random.random() < CASUAL:
            question = question.lower().replace('"', "").rstrip("?. ")
        return example | {"question": question, "query": query, "database": database}

    def foreign_question(self, database: Database) -> str:
        """Return small talk, or a question about another database that names no table or cell of this one."""
        question: str = random.choice(self.examples)["question"]
        links = self.tokenizer.link(question, database).links
        is_foreign = len(question.split()) < 14 and not any(link.match in ("exact", "value") for link in links)
        return question if is_foreign else random.choice(SMALL_TALK.split("|")).strip()


@cache
def _spider_schemas() -> dict[str, Any]:
    return {schema["db_id"]: schema for schema in json.loads((corpus_folder("sql") / "tables.json").read_bytes())}


@cache
def _described(path: str) -> Database:
    schema = _spider_schemas()[Path(path).stem]
    tables = schema["table_names_original"]
    names = dict(zip(tables, schema["table_names"], strict=True))
    for (table, raw), (_, cleaned) in zip(schema["column_names_original"][1:], schema["column_names"][1:], strict=True):
        names[f"{tables[table]}.{raw}"] = cleaned
    found = as_database(path).schema
    return Database(path, descriptions={name: text for name, text in names.items() if found.find(*name.split(".", 1))})
