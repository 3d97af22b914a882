"""How an engine stores a column, which decides the operations that it allows. SQLite allows all."""

import re
from functools import lru_cache

STORAGES = {  # by the names of their types. The first that fits counts
    "array": r".*\[\]|array.*",
    "json": "jsonb?",
    "boolean": r"bool(?:ean)?|bit(?:\(1\))?",
    "money": "money",
    "interval": r"interval.*",
    "date": r"date|(?:small)?datetime.*|timestamp.*",
    "time": r"time.*",
    "uuid": "uuid|uniqueidentifier",
    "address": "inet",
    "enum": r"enum.*",
    "shape": "xml|point|line|lseg|box|path|polygon|circle",  # which cannot even be tested for equality
    "text": r"(?!struct|map|union).*(?:char|text|clob|string).*",
    "number": r"u?(?:tiny|small|medium|big|huge)?(?:int(?:eger|\d+)?\b|serial|money|real|floa|doub|num|dec|year).*",
}
WITH_ARITHMETIC = ("number", "money", "boolean", "interval", "text")  # a text may spell a number


@lru_cache(maxsize=1024)
def storage_of(declared: str, column_type: str = "unknown") -> str:
    """Without a declared type, go by what the column holds."""
    if not declared:
        return {"number": "number", "flag": "boolean", "date": "date", "timestamp": "date"}.get(column_type, "text")
    return next((storage for storage, names in STORAGES.items() if re.fullmatch(names, declared.lower())), "other")
