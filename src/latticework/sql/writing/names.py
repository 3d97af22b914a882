"""Which names can stand in SQL without quotes."""

import re

_KEYWORDS = """
    abort action add after all alter always analyze and any apply array as asc attach autoincrement before begin
    between both by cascade case cast check collate column commit conflict constraint create cross current
    current_date current_time current_timestamp current_user database default deferrable deferred delete desc detach
    distinct div do drop each else end escape except exclude exclusive exists explain fail false fetch filter first
    following for foreign from full generated glob grant group groups having if ignore ilike immediate in index
    indexed initially inner insert instead intersect interval into is isnull join key last lateral leading left like
    limit lock match materialized natural no not nothing notnull null nulls of offset on only or order others outer
    over overlaps partition plan pragma preceding primary qualify query raise range recursive references regexp
    reindex release rename replace restrict returning right rollback row rows savepoint select set some table temp
    temporary then ties to trailing transaction trigger true unbounded union unique update user using vacuum values
    view virtual when where window with without xor
    analyse asymmetric authorization binary collation concurrently current_catalog current_role current_schema freeze
    localtime localtimestamp placing session_user similar symmetric system_user tablesample variadic verbose
"""
KEYWORDS = frozenset(_KEYWORDS.split())  # SQLite's, and those that other dialects reserve
_RESERVED = {  # further ones that could name a column. sqlglot knows those of the other dialects
    "tsql": """backup break browse bulk checkpoint close compute contains continue convert cursor deny disk distributed
        double dump exec execute exit external file function identity kill lineno load merge national off open option
        percent pivot precision print proc procedure public read restore return revert revoke rowcount rule save schema
        shutdown statistics top tran truncate use while""",
    "oracle": """access audit char cluster comment compress connect date decimal file float identified immediate
        increment initial integer level long minus mode modify number offline online option prior privileges public raw
        resource revoke rowid rownum session share size smallint start successful synonym sysdate uid varchar""",
    "snowflake": "account connect connection increment issue minus organization revoke rlike sample schema start",
}
RESERVED = {dialect: frozenset(words.split()) for dialect, words in _RESERVED.items()}
PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def is_plain(name: str) -> bool:
    return bool(PLAIN_NAME.fullmatch(name)) and name.lower() not in KEYWORDS
