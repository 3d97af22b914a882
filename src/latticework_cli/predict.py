"""The commands that run a pipeline."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from latticework_cli import options
from latticework_cli.answers import Requests
from latticework_cli.display import show_entities, show_query, show_ranking, show_sentences
from latticework_cli.inputs import read_lexicon, reading, refuse_to_overwrite
from latticework_cli.processes import Processes


def lattice_ner(
    text: Annotated[str | None, Argument(help="Chinese text.")] = None,
    lexicon: options.LexiconFile = None,
    force: options.Force = False,
    ignore_case: options.IgnoreCase = False,
    patterns: options.Patterns = None,
    types: Annotated[
        list[str] | None, Option(metavar="A,B|all", help="The types to find. Default: PER, LOC, ORG and the lexicon's.")
    ] = None,
    redact: Annotated[bool, Option("--redact", help="Mask the entities; by default, all personal types.")] = False,
    model: options.Model = None,
    device: options.Device = None,
    backend: options.Backend = None,
    fast: options.Fast = False,
    as_json: options.Json = False,
    input_file: options.Input = None,
    output: options.Output = None,
    resume: options.Resume = False,
    save_drawing: options.SaveDrawing = None,
    skip_bad_records: options.SkipBadRecords = False,
    encoding: options.Encoding = None,
) -> None:
    """Find the names of people, places and organisations, or redact a text."""
    from latticework import draw_entities
    from latticework.registry import LATTICE_NER

    requests = Requests(text, input_file, output, as_json, resume, Processes(device, backend), save_drawing, encoding)
    refuse_to_overwrite(output or save_drawing, input_file, lexicon)
    if redact and save_drawing:
        raise ValueError("A drawing shows the whole text, so --save-drawing does not go with --redact.")
    with reading(skip_bad_records, encoding):
        words = read_lexicon(lexicon, force, ignore_case, patterns)
    names = [name.strip() for given in types or () for name in given.split(",")]
    chosen = "all" if names == ["all"] else names or None
    ner = LATTICE_NER.load(
        model, device=requests.processes.device, backend=backend, fast=fast, lexicon=words, types=chosen, redact=redact
    )
    requests.answer(
        ner,
        show_entities,
        lambda found: draw_entities(text or "", found, ner.tokenizer.find_words(text or "", words)),
    )


def text2sql(
    question: Annotated[str | None, Argument(help="A question in English.")] = None,
    database: Annotated[
        list[str] | None,
        Option(metavar="FILE|URL", help="A database or its DDL; or CSV, xlsx and Parquet, which may be repeated."),
    ] = None,
    decimal: options.Decimal = None,
    day_first: options.DayFirst = None,
    execute: Annotated[bool, Option("--execute", help="Run the query, read-only, and show its rows.")] = False,
    definitions: options.Definitions = None,
    today: Annotated[str | None, Option(metavar="DATE", help='What "last month" counts from. Default: today.')] = None,
    dialect: Annotated[str | None, Option(help="postgres, mysql, duckdb, ... Default: the database's.")] = None,
    min_score: Annotated[float | None, Option(help="Give no query below this score.")] = None,
    max_rows: Annotated[int | None, Option(help="Rows to fetch, at most. Default: 1000.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds that the query may run. Default: 10.")] = None,
    model: options.Model = None,
    device: options.Device = None,
    backend: options.Backend = None,
    fast: options.Fast = False,
    as_json: options.Json = False,
    input_file: options.Input = None,
    output: options.Output = None,
    resume: options.Resume = False,
    save_drawing: options.SaveDrawing = None,
    skip_bad_records: options.SkipBadRecords = False,
    encoding: options.Encoding = None,
) -> None:
    """Turn a question about a database into SQL."""
    from latticework import Database, draw_query
    from latticework.registry import TEXT2SQL

    requests = Requests(
        question, input_file, output, as_json, resume, Processes(device, backend), save_drawing, encoding
    )
    if not database and input_file is None:
        raise ValueError("Name the database with --database FILE.")
    refuse_to_overwrite(output or save_drawing, input_file, definitions, *database or ())
    if definitions and not database:
        raise ValueError("--definitions describe a database: name it with --database FILE.")
    limits = {"min_score": min_score, "max_rows": max_rows, "timeout": timeout}
    with reading(skip_bad_records, encoding):
        opened = database and Database(
            database[0] if len(database) == 1 else database,
            definitions=definitions,
            decimal=decimal,
            day_first=day_first,
        )
    sql = TEXT2SQL.load(
        model,
        device=requests.processes.device,
        backend=backend,
        fast=fast,
        database=opened or None,
        execute=execute,
        dialect=dialect,
        today=today,
        **limits,
    )
    requests.answer(sql, show_query, partial(draw_query, question or ""))


def passage_rerank(
    query: Annotated[str | None, Argument(help="In English; or in any language with --model multilingual.")] = None,
    passages: Annotated[
        Path | None, Option(metavar="FILE", help='A passage a line; or JSON Lines, CSV or xlsx with a "text".')
    ] = None,
    knowledge: options.Knowledge = None,
    top_k: Annotated[int | None, Option(help="Show only the best.")] = None,
    use_knowledge: Annotated[bool, Option(help="Use graphs, the built-in one too.")] = True,
    expand: Annotated[bool | None, Option(help="Replace your aliases, whatever their context.")] = None,
    min_probability: Annotated[float | None, Option(help="Show only passages that are at least so likely.")] = None,
    window: Annotated[int | None, Option(help="Score each passage by its best run of so many sentences.")] = None,
    expand_query: Annotated[bool, Option("--expand-query", help="Print the query for a first-stage search.")] = False,
    model: options.Model = None,
    device: options.Device = None,
    backend: options.Backend = None,
    fast: options.Fast = False,
    as_json: options.Json = False,
    input_file: options.Input = None,
    output: options.Output = None,
    resume: options.Resume = False,
    save_drawing: options.SaveDrawing = None,
    skip_bad_records: options.SkipBadRecords = False,
    encoding: options.Encoding = None,
) -> None:
    """Rank passages for a query, and show the paths that tie them to it."""
    from latticework import KnowledgeGraph, draw_ranking
    from latticework.corpora.ranking import read_passages
    from latticework.registry import PASSAGE_RERANK

    requests = Requests(query, input_file, output, as_json, resume, Processes(device, backend), save_drawing, encoding)
    if expand_query and (query is None or passages or output or as_json or save_drawing):
        raise ValueError("--expand-query prints one QUERY with its --knowledge, and ranks nothing.")
    if passages is None and input_file is None and not expand_query:
        raise ValueError("Name the passages with --passages FILE.")
    refuse_to_overwrite(output or save_drawing, input_file, passages, knowledge)
    with reading(skip_bad_records, encoding):
        given = {"passages": passages and read_passages(passages), "knowledge": knowledge and KnowledgeGraph(knowledge)}
    rerank = PASSAGE_RERANK.load(
        model,
        device=requests.processes.device,
        backend=backend,
        fast=fast,
        use_knowledge=use_knowledge,
        expand=expand,
        top_k=top_k,
        min_probability=min_probability,
        window=window,
        **given,
    )
    if expand_query:
        print(rerank.expand_query(str(query)))
    else:
        requests.answer(rerank, show_ranking, draw_ranking)


def tree_generation(
    template: Annotated[str | None, Argument(help=r'Words and placeholders: "\[nsubj] likes \[dobj] ."')] = None,
    keyword: Annotated[
        list[str] | None, Option(metavar="WORD[/TAG]", help="Must appear, as in book or book/VERB. May be repeated.")
    ] = None,
    ban_word: Annotated[list[str] | None, Option(metavar="WORD", help="Must not appear. May be repeated.")] = None,
    rewrite: Annotated[str | None, Option(metavar="SENTENCE", help="Give its tree other words.")] = None,
    keep: Annotated[list[str] | None, Option(metavar="WORD", help="Stays in --rewrite. May be repeated.")] = None,
    parser: options.Parser = None,
    require: Annotated[list[str] | None, Option(metavar="LABEL", help="Must appear. May be repeated.")] = None,
    ban: Annotated[list[str] | None, Option(metavar="LABEL", help="Must not appear. May be repeated.")] = None,
    number: Annotated[int | None, Option("-n", "--number", help="Sentences to generate. Default: 1.")] = None,
    min_words: Annotated[int | None, Option(help="Punctuation counts.")] = None,
    max_words: Annotated[int | None, Option(help="Punctuation counts.")] = None,
    temperature: Annotated[float | None, Option(help="Higher is more varied, and less often right.")] = None,
    top_p: Annotated[float | None, Option(help="The share of the probability to sample from.")] = None,
    best_of: Annotated[int | None, Option(help="Pick each sentence from so many candidates.")] = None,
    rescorer: Annotated[str | None, Option(metavar="DIR|REPO", help="A causal language model that picks.")] = None,
    num_rounds: Annotated[int | None, Option(help="Passes for each level of the tree. 1 is quickest.")] = None,
    seed: Annotated[int | None, Option(help="Repeats a result.")] = None,
    unique: Annotated[bool, Option("--unique", help="Give no sentence twice.")] = False,
    conllu: Annotated[bool, Option("--conllu", help="Print the trees as CoNLL-U.")] = False,
    draw: Annotated[bool, Option("--draw", help="Draw each sentence's tree.")] = False,
    model: options.Model = None,
    device: options.Device = None,
    backend: options.Backend = None,
    fast: options.Fast = False,
    as_json: options.Json = False,
    input_file: options.Input = None,
    output: options.Output = None,
    resume: options.Resume = False,
    save_drawing: options.SaveDrawing = None,
    encoding: options.Encoding = None,
) -> None:
    """Generate sentences with their dependency trees."""
    from latticework import draw_tree
    from latticework.registry import TREE_GENERATION

    requests = Requests(
        template if input_file else template or "",
        input_file,
        output,
        as_json,
        resume,
        Processes(device, backend),
        save_drawing,
        encoding,
    )
    refuse_to_overwrite(output, input_file)
    words = {"keywords": keyword and dict(map(_with_tag, keyword)), "ban_words": ban_word}
    rewriting = {"rewrite": rewrite, "keep": keep, "parser": parser}
    shape = {"require": require, "ban": ban, "min_words": min_words, "max_words": max_words}
    sampling = {"temperature": temperature, "top_p": top_p, "seed": seed, "num_rounds": num_rounds}
    choice = {"num_return_sequences": number, "unique": unique, "best_of": best_of, "rescorer": rescorer}
    grow = TREE_GENERATION.load(
        model,
        device=requests.processes.device,
        backend=backend,
        fast=fast,
        **words,
        **rewriting,
        **shape,
        **sampling,
        **choice,
    )
    requests.answer(grow, partial(show_sentences, conllu=conllu, draw=draw), draw_tree)


def _with_tag(keyword: str) -> tuple[str, str | None]:
    """Split "book/VERB". Any other slash, as in "km/h", belongs to the word."""
    from latticework.configuration.iterative_expansion import UPOS

    word, _, tag = keyword.rpartition("/")
    is_tag = tag == "X" or (len(tag) > 1 and tag.upper() in UPOS.split())
    return (word, tag.upper()) if word and is_tag else (keyword, None)
