"""Reads ranking corpora. A query comes with its candidates, its relevant passages and all its judgments."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from datasets import Dataset, Features, List, Value

from latticework.corpora.records import RECORD_SUFFIXES, Record, as_list, read_records, text_of
from latticework.corpora.splits import is_dataset
from latticework.io.faults import checking, reject
from latticework.io.files import StrPath, default_encoding, suffix_of
from latticework.io.sheets import DataFrame, TableSource, read_content
from latticework.io.tables import MAX_TITLE, lines_of, read_rows

TEXTS = List(Value("string"))
FEATURES = Features(
    {"id": Value("string"), "query": Value("string"), "passage_ids": TEXTS, "passages": TEXTS, "positives": TEXTS}
    | {"judged_ids": TEXTS, "grades": List(Value("int64"))}
)
SCORE = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
GRADE = re.compile(r"(-?\d+)(?:[.,]0+)?")
GRADED = {
    grade: re.compile(rf"{name}(?:s|_?\d+|_passages?)?")
    for grade, name in enumerate(["(?:hard_)?neg(?:ative)?", "pos(?:itive)?"])
}
QRELS_HEADER = ("query-id", "corpus-id", "score")
MAX_POSITIVES = 16  # per query, the best graded


def read_ranking(
    path: TableSource,
    split: str = "test",
    run: StrPath | None = None,
    depth: int = 100,
    min_grade: int = 1,
    encoding: str | None = None,
) -> Dataset:
    """Read a BEIR folder, one of its `qrels/SPLIT.tsv` files, or rows of query, positive and negative.

    Args:
        split: The judgments to take from a folder.
        run: A TREC run with the candidates. By default `runs/bm25.SPLIT.trec` in the folder, or else BM25 finds them.
        depth: Candidates per query.
        min_grade: The lowest grade of a relevant passage.
    """
    source, path = path, Path("DataFrame" if isinstance(path, DataFrame) else path).expanduser()
    if path.is_dir() and not is_dataset(source):
        splits = sorted((path / "qrels").glob("*.tsv*"))
        named = [file for file in splits if _stem(file) == split or (len(splits) == 1 and split == "test")]
        if not named:
            raise ValueError(f"{path} has no qrels/{split}.tsv. Name one of its qrels files, or another folder.")
        path = named[0]
    is_beir = path.parent.name == "qrels"
    with default_encoding(encoding):
        examples = list(_read_beir(path, run, depth, min_grade) if is_beir else _read_rows(source))
    if not examples:
        raise ValueError(f"{path} holds no judged queries.")
    return Dataset.from_list(examples, features=FEATURES)


def read_passages(path: TableSource, encoding: str | None = None) -> list[str | dict[str, Any]]:
    """Read records with a "text" from JSON, a table or a dataset; from any other file, a passage a line."""
    if not (is_dataset(path) or isinstance(path, DataFrame) or suffix_of(path) in RECORD_SUFFIXES):
        return [line for line in lines_of(read_content(path, encoding)) if line.strip()]
    passages: list[str | dict[str, Any]] = []
    for place, record in read_records(path, encoding=encoding):
        with checking(path, place):
            passages.append(record | {"text": text_of(record, "text", "passage", "content", "contents")})
    return passages


def read_run(path: TableSource, encoding: str | None = None) -> dict[str, list[str]]:
    """Return each query's passages in trec_eval's order: by score and then by id, both falling, and not by rank."""
    ranked: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for number, line in enumerate(lines_of(read_content(path, encoding)), start=1):
        match line.split():
            case [query, _, passage, rank, score, *_] if rank.isdecimal() and SCORE.fullmatch(score):
                ranked[query].append((float(score.replace(",", ".")), passage))
            case [_, *_]:
                reject(path, number, "a run's line is: query Q0 passage rank score tag.")
    return {
        query: list(dict.fromkeys(passage for _, passage in sorted(rows, reverse=True)))
        for query, rows in ranked.items()
    }


def write_run(run: Mapping[str, Mapping[str, float]], path: StrPath) -> None:
    with Path(path).open("w", encoding="utf-8", newline="\n") as file:
        for query, scores in run.items():
            best_first = sorted(scores, key=lambda passage: (scores[passage], passage), reverse=True)
            for rank, passage in enumerate(best_first, start=1):
                file.write(f"{query} Q0 {passage} {rank} {scores[passage]} latticework\n")


def read_qrels(path: TableSource, encoding: str | None = None) -> dict[str, dict[str, int]]:
    """Read BEIR's three columns, under their header, or TREC's four."""
    qrels: dict[str, dict[str, int]] = defaultdict(dict)
    content = read_content(path, encoding)
    lines, is_below_header, order = ["", *lines_of(content)], False, list[int]()
    for index, (number, row) in enumerate(read_rows(content, path)):
        row = [row[column] for column in order] if order and len(row) > max(order) else row
        readings = [list(filter(None, row)), [] if order else lines[number].split()]
        cells = next((reading for reading in readings if len(reading) in (3, 4) and GRADE.fullmatch(reading[-1])), None)
        is_trec = any(len(reading) == 4 and reading[1] in ("0", "Q0") for reading in readings)
        is_title = index <= MAX_TITLE and not is_trec
        if cells:
            qrels[cells[0]][cells[-2]] = int(GRADE.sub(r"\1", cells[-1]))
        elif is_below_header or not is_title:
            reject(path, number, "a judgment is a query, a passage and a whole number.")
        elif set(QRELS_HEADER) <= set(names := [name.lower() for name in row]):
            order = list(map(names.index, QRELS_HEADER))
        is_below_header |= bool(cells) or len(readings[0]) > 2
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
        best_first = sorted(grades, key=grades.__getitem__, reverse=True)
        relevant = [passage for passage in best_first if grades[passage] >= min_grade and passage in corpus]
        yield {
            "id": query,
            "query": queries[query],
            "passage_ids": ids,
            "passages": [corpus[passage] for passage in ids],
            "positives": [corpus[passage] for passage in relevant[:MAX_POSITIVES]],
            "judged_ids": list(grades),
            "grades": list(grades.values()),
        }


def _read_texts(folder: Path, name: str) -> dict[str, str]:
    path, texts = next(folder.glob(f"{name}.jsonl*"), folder / f"{name}.jsonl"), {}
    for place, record in read_records(path):
        with checking(path, place):
            texts[text_of(record, "_id", "id")] = f"{record.get('title') or ''} {text_of(record, 'text')}".strip()
    return texts


def _grades_of(record: Record) -> dict[str, int]:
    """Return a row's passages, each with 0 or 1. A side may have a list of texts, or several columns."""
    grades: dict[str, int] = {}
    for grade, names in GRADED.items():
        given = [value for name, value in record.items() if names.fullmatch(name)]
        texts = [text for value in given for text in as_list(value)]
        if not given or not all(isinstance(text, str | None) for text in texts):
            raise ValueError(f'a row needs a "{"positive" if grade else "negative"}": a text, or a list of texts.')
        grades |= dict.fromkeys(filter(None, texts), grade)
    return grades


def _read_rows(path: TableSource) -> Iterator[dict[str, Any]]:
    """Rows with the same query are merged."""
    queries: dict[str, dict[str, int]] = defaultdict(dict)
    for place, record in read_records(path):
        with checking(path, place):
            new, grades = _grades_of(record), queries[text_of(record, "query", "question", "anchor")]
            grades |= {text: max(grade, grades.get(text, 0)) for text, grade in new.items()}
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


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]
