"""The commands that run a pipeline."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from latticework_cli import options
from latticework_cli.answers import answer, read_requests
from latticework_cli.display import show_entities, show_query, show_ranking, show_sentences

if TYPE_CHECKING:
    from latticework import Lexicon


def lattice_ner(
    text: Annotated[str | None, Argument(help="Chinese text.")] = None,
    lexicon: options.LexiconFile = None,
    force: options.Force = False,
    model: options.Model = None,
    device: options.Device = None,
    as_json: options.Json = False,
    input_file: options.Input = None,
    output: options.Output = None,
) -> None:
    """Find the names of people, places and organisations."""
    from latticework.registry import LATTICE_NER

    requests = read_requests(text, input_file)
    refuse_to_overwrite(output, input_file, lexicon)
    ner = LATTICE_NER.load(model, device=device, lexicon=read_lexicon(lexicon, force))
    answer(ner, requests, show_entities, as_json, output)


def text2sql(
    question: Annotated[str | None, Argument(help="A question in English.")] = None,
    database: Annotated[str | None, Option(metavar="FILE", help="A SQLite file, or a .sql file of DDL.")] = None,
    execute: Annotated[bool, Option("--execute", help="Run the query, read-only, and show its rows.")] = False,
    dialect: Annotated[str | None, Option(help="postgres, mysql, duckdb, ... Default: sqlite.")] = None,
    min_score: Annotated[float | None, Option(help="Give no query below this score.")] = None,
    max_rows: Annotated[int | None, Option(help="Rows to fetch, at most. Default: 1000.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds that the query may run. Default: 10.")] = None,
    model: options.Model = None,
    device: options.Device = None,
    as_json: options.Json = False,
    input_file: options.Input = None,
    output: options.Output = None,
) -> None:
    """Turn a question about a database into SQL."""
    from latticework.registry import TEXT2SQL

    requests = read_requests(question, input_file)
    if database is None and input_file is None:
        raise ValueError("Name the database with --database FILE.")
    refuse_to_overwrite(output, input_file, Path(database) if database else None)
    limits = {"min_score": min_score, "max_rows": max_rows, "timeout": timeout}
    sql = TEXT2SQL.load(model, device=device, database=database, execute=execute, dialect=dialect, **limits)
    answer(sql, requests, show_query, as_json, output)


def passage_rerank(
    query: Annotated[str | None, Argument(help="A query in English.")] = None,
    passages: Annotated[
        Path | None, Option(metavar="FILE", help='A passage a line; or JSON Lines or CSV with a "text".')
    ] = None,
    knowledge: options.Knowledge = None,
    top_k: Annotated[int | None, Option(help="Show only the best.")] = None,
    use_knowledge: Annotated[bool, Option(help="Use graphs, the built-in one too.")] = True,
    expand: Annotated[bool, Option(help="Let your synonyms reword a pair.")] = True,
    model: options.Model = None,
    device: options.Device = None,
    as_json: options.Json = False,
    input_file: options.Input = None,
    output: options.Output = None,
) -> None:
    """Rank passages for a query, and show the paths that tie them to it."""
    from latticework.corpora.ranking import read_passages
    from latticework.registry import PASSAGE_RERANK

    requests = read_requests(query, input_file)
    if passages is None and input_file is None:
        raise ValueError("Name the passages with --passages FILE.")
    refuse_to_overwrite(output, input_file, passages, knowledge)
    given = {"passages": passages and read_passages(passages), "knowledge": knowledge, "top_k": top_k}
    rerank = PASSAGE_RERANK.load(model, device=device, use_knowledge=use_knowledge, expand=expand, **given)
    answer(rerank, requests, show_ranking, as_json, output)


def tree_generation(
    template: Annotated[str | None, Argument(help='Words and placeholders, such as "[nsubj] likes [dobj] ."')] = None,
    keyword: Annotated[list[str] | None, Option(metavar="WORD", help="Must appear. May be repeated.")] = None,
    require: Annotated[list[str] | None, Option(metavar="LABEL", help="Must appear. May be repeated.")] = None,
    ban: Annotated[list[str] | None, Option(metavar="LABEL", help="Must not appear. May be repeated.")] = None,
    number: Annotated[int | None, Option("-n", "--number", help="Sentences to generate. Default: 1.")] = None,
    min_words: Annotated[int | None, Option(help="Punctuation counts.")] = None,
    max_words: Annotated[int | None, Option(help="Punctuation counts.")] = None,
    temperature: Annotated[float | None, Option(help="Higher is more varied, and less often right.")] = None,
    top_p: Annotated[float | None, Option(help="The share of the probability to sample from.")] = None,
    seed: Annotated[int | None, Option(help="Repeats a result.")] = None,
    unique: Annotated[bool, Option("--unique", help="Give no sentence twice.")] = False,
    conllu: Annotated[bool, Option("--conllu", help="Print the trees as CoNLL-U.")] = False,
    draw: Annotated[bool, Option("--draw", help="Draw each sentence's tree.")] = False,
    model: options.Model = None,
    device: options.Device = None,
    as_json: options.Json = False,
    input_file: options.Input = None,
    output: options.Output = None,
) -> None:
    """Generate sentences with their dependency trees."""
    from latticework.registry import TREE_GENERATION

    requests = read_requests(template if input_file else template or "", input_file)
    refuse_to_overwrite(output, input_file)
    controls = {"keywords": keyword, "require": require, "ban": ban, "min_words": min_words, "max_words": max_words}
    sampling = {"num_return_sequences": number, "temperature": temperature, "top_p": top_p, "seed": seed}
    grow = TREE_GENERATION.load(model, device=device, unique=unique, **controls, **sampling)
    answer(grow, requests, partial(show_sentences, conllu=conllu, draw=draw), as_json, output)


def read_lexicon(path: Path | None, force: bool) -> "Lexicon | None":
    from latticework import Lexicon

    if force and path is None:
        raise ValueError("--force needs a --lexicon.")
    return None if path is None else Lexicon(path, force=force)


def refuse_to_overwrite(output: Path | None, *inputs: Path | None) -> None:
    if output and output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"--output would overwrite {output}, which is an input.")
