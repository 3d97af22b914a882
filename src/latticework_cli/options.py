"""Options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class TaskName(StrEnum):
    LATTICE_NER = "lattice-ner"
    TEXT2SQL = "text2sql"
    PASSAGE_RERANK = "passage-rerank"
    TREE_GENERATION = "tree-generation"


Model = Annotated[str | None, Option(metavar="DIR|REPO|NAME", help="A checkpoint, in place of the default one.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1, mps, ... By default a GPU if there is one.")]
Backend = Annotated[str | None, Option(metavar="torch|onnx", help="What runs the network. Default: torch.")]
Fast = Annotated[bool, Option("--fast", help="Trade a little precision for speed; most with --backend onnx.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Input = Annotated[Path | None, Option("--input", metavar="FILE", help="A text or JSON request a line. - is stdin.")]
Output = Annotated[Path | None, Option(metavar="FILE", help="Write JSON Lines here, one line per request.")]
SaveDrawing = Annotated[Path | None, Option(metavar="FILE", help="Draw the result into an .html or .svg file.")]
LexiconFile = Annotated[Path | None, Option(metavar="FILE", help="One word a line, each with or without a type.")]
Force = Annotated[bool, Option("--force", help="Tag every occurrence of the lexicon's entries.")]
IgnoreCase = Annotated[bool, Option("--ignore-case", help="Match the lexicon and the patterns in any case.")]
Patterns = Annotated[
    list[str] | None, Option("--pattern", metavar="TYPE=REGEX", help="Tag what this matches. May be repeated.")
]
Databases = Annotated[str | None, Option(metavar="FILE|DIR|URL", help="The database, or Spider's folder of them.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The decimal mark of a CSV file, where 1,234 fits both.")]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024 in a CSV file.")]
Definitions = Annotated[
    Path | None, Option(metavar="FILE", help="The database's codes, formulas and examples, as JSON or YAML.")
]
Parser = Annotated[str | None, Option(metavar="NAME", help="The spaCy model for raw text. Default: en_core_web_sm.")]
SkipBadRecords = Annotated[bool, Option("--skip-bad-records", help="Leave bad records out, and count them.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="That of the text files. By default it is detected.")]
Resume = Annotated[bool, Option("--resume", help="Keep the lines that --output has, and answer the rest.")]
Knowledge = Annotated[Path | None, Option(metavar="FILE", help="Triples, or a glossary of two columns.")]
Run = Annotated[Path | None, Option(metavar="FILE", help="A TREC run with each query's candidates.")]
Depth = Annotated[int | None, Option(min=1, help="Candidates per query. Default: 20 to train, 100 to evaluate.")]
MinGrade = Annotated[int | None, Option(min=1, help="The lowest grade of a relevant passage. Default: 1.")]
