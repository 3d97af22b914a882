"""Reads ranking corpora. A query comes with its candidates, its relevant passages and all its judgments."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from datasets import Dataset, Features, List, Value

from latticework.corpora.records import read_records
from latticework.tokenization.files import StrPath, read_lines

TEXTS = List(Value("string"))
FEATURES = Features(
    {"id": Value("string"), "query": Value("string"), "passage_ids": TEXTS, "passages": TEXTS, "positives": TEXTS}
    | {"judged_ids": TEXTS, "grades": List(Value("int64"))}
)
SCORE = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
MAX_POSITIVES = 16  # per query, the best graded


def read_ranking(
    path: StrPath, split: str = "test", run: StrPath | None = None, depth: int = 100, min_grade: int = 1
) -> Dataset:
    """Read a BEIR folder, one of its `qrels/SPLIT.tsv` files, or rows of query, positive and negative.

    Args:
        split: The judgments to take from a folder.
        run: A TREC run with the candidates. By default `runs/bm25.SPLIT.trec` in the folder, or else BM25 finds them.
        depth: Candidates per query.
        min_grade: The lowest grade of a relevant passage.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        splits = sorted((path / "qrels").glob("*.tsv*"))
        named = [file for file in splits if _stem(file) == split or (len(splits) == 1 and split == "test")]
        if not named:
            raise ValueError(f"{path} has no qrels/{split}.tsv. Name one of its qrels files, or another folder.")
        path = named[0]
    is_beir = path.parent.name == "qrels"
    examples = list(_read_beir(path, run, depth, min_grade) if is_beir else _read_rows(path))
    if not examples:
        raise ValueError(f"{path} holds no judged queries.")
    return Dataset.from_list(examples, features=FEATURES)


def read_passages(path: StrPath) -> list[str | dict[str, Any]]:
    """Read records with a "text" from JSON, JSON Lines, CSV or TSV; from any other file, a passage a line."""
    if not {".json", ".jsonl", ".csv", ".tsv"} & {suffix.lower() for suffix in Path(path).suffixes}:
        return [line for line in read_lines(path) if line.strip()]
    return [record | {"text": _field(record, "text", path, place)} for place, record in read_records(path)]


def read_run(path: StrPath) -> dict[str, list[str]]:
    """Return each query's passages, in the order of the rank column, and then of the score."""
    ranked: dict[str, list[tuple[int, float, str]]] = defaultdict(list)
    for number, line in enumerate(read_lines(path), start=1):
        match line.split():
            case [query, _, passage, rank, score, *_] if rank.isdecimal() and SCORE.fullmatch(score):
                ranked[query].append((int(rank), -float(score), passage))
            case [_, *_]:
                raise ValueError(f"{path}, line {number}: a run's line is: query Q0 passage rank score tag.")
    return {query: list(dict.fromkeys(passage for *_, passage in sorted(rows))) for query, rows in ranked.items()}


def write_run(run: Mapping[str, Mapping[str, float]], path: StrPath) -> None:
    with Path(path).open("w", encoding="utf-8", newline="\n") as file:
        for query, scores in run.items():
            for rank, passage in enumerate(sorted(scores, key=scores.__getitem__, reverse=True), start=1):
                file.write(f"{query} Q0 {passage} {rank} {scores[passage]} latticework\n")


def read_qrels(path: StrPath) -> dict[str, dict[str, int]]:
    """Read BEIR's three columns, under their header, or TREC's four."""
    qrels: dict[str, dict[str, int]] = defaultdict(dict)
    lines = [(number, line) for number, line in enumerate(read_lines(path), start=1) if line.strip()]
    for number, line in lines:
        cells = [cell.strip() for cell in line.split("\t")] if "\t" in line.strip() else line.split()
        if len(cells) in (3, 4) and cells[-1].removeprefix("-").isdecimal():
            qrels[cells[0]][cells[-2]] = int(cells[-1])
        elif number != lines[0][0]:
            raise ValueError(f"{path}, line {number}: a judgment is a query, a passage and a whole number.")
    return qrels


def _read_beir(qrels_file: Path, run: StrPath | None, depth: int, min_grade: int) -> Iterator[dict[str, Any]]:
    folder, qrels = qrels_file.parent.parent, read_qrels(qrels_file)
    queries, corpus = (_read_texts(folder, name) for name in ("queries", "corpus"))
    if unknown := qrels.keys() - queries.keys():
        raise ValueError(f"{qrels_file} judges {len(unknown)} queries that {folder} lacks, such as {min(unknown)}.")
    run = run or next(folder.glob(f"runs/bm25.{_stem(qrels_file)}.trec*"), None)
    candidates = read_run(run) if run else _bm25({query: queries[query] for query in qrels}, corpus, depth)
    if not candidates.keys() & qrels.keys():
        raise ValueError(f"The run {run} has none of the queries of {qrels_file}.")
    for query, grades in qrels.items():
        ids = candidates.get(query, [])[:depth]
        if unknown := set(ids) - corpus.keys():
            raise ValueError(f"The run {run} ranks a passage that {folder} lacks: {min(unknown)}.")
        relevant = [
            one for one in sorted(grades, key=lambda one: -grades[one]) if grades[one] >= min_grade and one in corpus
        ]
        yield {
            "id": query,
            "query": queries[query],
            "passage_ids": ids,
            "passages": [corpus[one] for one in ids],
            "positives": [corpus[one] for one in relevant[:MAX_POSITIVES]],
            "judged_ids": list(grades),
            "grades": list(grades.values()),
        }


def _read_texts(folder: Path, name: str) -> dict[str, str]:
    path = next(folder.glob(f"{name}.jsonl*"), folder / f"{name}.jsonl")
    return {
        str(
            _field(record, "_id", path, place)
        ): f"{record.get('title') or ''} {_field(record, 'text', path, place)}".strip()
        for place, record in read_records(path)
    }


def _read_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Rows with the same query are merged."""
    queries: dict[str, dict[str, int]] = defaultdict(dict)
    for place, record in read_records(path):
        grades = queries[_field(record, "query", path, place)]
        for grade, name in enumerate(("negative", "positive")):
            given = record.get(name, record.get(f"{name}s", record.get(name[:3])))
            texts = given if isinstance(given, list) else [given]
            if not all(isinstance(text, str) for text in texts):
                raise ValueError(f'{path}, {place}: a row needs a "{name}": a text, or a list of texts.')
            grades |= {text: max(grade, grades.get(text, 0)) for text in texts if text}
    for number, (query, grades) in enumerate(queries.items(), start=1):
        ids, positives = [str(index) for index in range(len(grades))], [text for text in grades if grades[text]]
        row = [str(number), query, ids, list(grades), positives, ids, list(grades.values())]
        yield dict(zip(FEATURES, row, strict=True))


def _bm25(queries: Mapping[str, str], corpus: Mapping[str, str], depth: int) -> dict[str, list[str]]:
    import bm25s  # slow to import

    index, ids = bm25s.BM25(k1=0.9, b=0.4), list(corpus)
    index.index(bm25s.tokenize(list(corpus.values()), show_progress=False), show_progress=False)
    tokens = bm25s.tokenize(list(queries.values()), return_ids=False, show_progress=False)
    found, _ = index.retrieve(tokens, k=min(depth, len(ids)), show_progress=False)
    return {query: [ids[row] for row in rows] for query, rows in zip(queries, found, strict=True)}


def _field(record: Mapping[str, Any], name: str, path: StrPath, place: str) -> str:
    if not isinstance(record.get(name), str | int):
        raise ValueError(f'{path}, {place}: the record has no "{name}".')
    return str(record[name])


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]
