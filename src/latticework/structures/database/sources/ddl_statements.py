"""Cuts a dump into its statements, and a CREATE TABLE into its definitions, without parsing them."""

import re
from collections.abc import Iterator

FLAGS = re.VERBOSE | re.DOTALL | re.MULTILINE
_QUOTED = r""" "[^"]*" | `[^`]*` | (?<![\w\])])\[[^\]\n]*\] | (?P<tag>\$\w*\$).*?(?P=tag) """
_COMMON = rf"""
    (?P<skip> --[^\n]* | ^\#[^\n]* | /\*.*?\*/ | ^\\[^\n]* | ^COPY\ [^\n]*FROM\ stdin;\n.*?^\\\.$ )
    | (?P<end> ; | ^(?i:GO)[ \t\r]*$ ) | {_QUOTED} | \w+ | \s | [^'] |
"""
LEXEMES = re.compile(_COMMON + r"'[^']*'?", FLAGS)
MYSQL_LEXEMES = re.compile(_COMMON + r"'(?:[^'\\]|\\.)*'?", FLAGS)
BATCH_END = re.compile(r"^GO[ \t\r]*$", re.MULTILINE | re.IGNORECASE)
DELIMITED = re.compile(r"^DELIMITER +(?!;\s)(\S+)(.*?)(?:^DELIMITER +;(?!\S)|\Z)", FLAGS & ~re.VERBOSE | re.IGNORECASE)
ROUTINE = re.compile(r"(?:CREATE(?:\s+OR\s+ALTER)?|ALTER)\s+(?:PROC|PROCEDURE|FUNCTION|TRIGGER)\b", re.IGNORECASE)


def statements_of(text: str) -> Iterator[tuple[int, str]]:
    """Yield each statement with its first line, without comments and without the rows of a dump.

    A routine is one statement, so that the tables of its body do not count: in MySQL up to the dump's own
    DELIMITER, and in SQL Server up to the next GO.
    """
    lexemes = MYSQL_LEXEMES if "ENGINE=" in text else LEXEMES  # only there does a backslash escape a quote
    text = DELIMITED.sub(lambda part: part[2].replace(part[1], "\0").replace(";", " ").replace("\0", ";"), text)
    has_batches = bool(BATCH_END.search(text))
    parts: list[str] = []
    line = first_line = 1
    for match in lexemes.finditer(text + "\nGO"):
        lexeme = " " if match["skip"] else match[0]
        if match["end"] and not (lexeme == ";" and has_batches and ROUTINE.match("".join(parts[:20]))):
            yield first_line, "".join(parts).strip()
            parts = []
        elif parts or not lexeme.isspace():
            first_line = first_line if parts else line
            parts.append(lexeme)
        line += match[0].count("\n")
    if parts:
        raise ValueError(f"Line {first_line} of the DDL begins a statement with a quotation that never ends.")


def definitions_of(statement: str) -> tuple[str, list[list[str]]]:
    """Return what precedes the first brackets, and the words of each definition in them; none, if they never close."""
    definitions: list[list[str]] = [[]]
    head, depth = "", 0
    for match in (MYSQL_LEXEMES if "ENGINE=" in statement else LEXEMES).finditer(statement):
        lexeme = match[0]
        if depth == 0:
            head = statement[: match.start()]
        elif depth == 1 and lexeme == ")":
            return head, definitions
        elif depth == 1 and lexeme == ",":
            definitions.append([])
        elif definitions[-1] or not lexeme.isspace():
            definitions[-1].append(lexeme)
        depth += (lexeme == "(") - (lexeme == ")")
    return head, []
