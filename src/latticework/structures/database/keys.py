"""Completes a schema's foreign keys: finds those that it does not declare, from names and values."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from latticework.structures.database.catalog import Sample
from latticework.structures.database.roles import role_target
from latticework.structures.database.schema import Column, Key, Node, Schema, Table
from latticework.text.words import split_name, stem

KEY_WORDS = {stem(word) for word in ("id", "key", "code", "no", "num", "number", "nr", "ref", "uid", "uuid", "fk")}
PREFIXES = {"tbl", "dim", "fact", "ref", "t"}


def with_own_column_first(keys: list[Key]) -> list[Key]:
    """The grammar knows a key by its first column, so that must not be one which keys share, such as a tenant's id."""
    uses = Counter(column for key in keys for column in key.columns)
    reordered = []
    for key in keys:
        pairs = sorted(zip(*key, strict=True), key=lambda pair: uses[pair[0]])
        reordered.append(Key(*zip(*pairs, strict=True)))
    return reordered


def infer_keys(schema: Schema, samples: Mapping[Column, Sample]) -> list[Key]:
    """Return further keys. Where cells are known, they must bear a name's hint out."""
    name = cache(_name)

    @cache
    def values(column: Column) -> set[str]:
        return {str(value).strip() for value in samples[column].values} if column in samples else set()

    def overlap(column: Column, target: Column) -> float | None:
        if not values(column) or not values(target) or not samples[target].is_whole:
            return None
        return len(values(column) & values(target)) / len(values(column))

    def is_unique(*columns: Column) -> bool:
        return any(samples[column].is_unique for column in columns)

    identifiers = {table: column for table in schema.tables if (column := _identifier(table, schema, samples))}
    by_name: dict[str, list[Column]] = defaultdict(list)
    for table, identifier in identifiers.items():
        for hint in dict.fromkeys(_hints(name(table), name(identifier))):
            by_name[hint].append(identifier)
    codes = [column for column in identifiers.values() if schema.types[column] == "text"]
    holders: dict[str, list[int]] = defaultdict(list)  # the places of the codes that hold a value
    for place, code in enumerate(codes):
        for value in values(code):
            holders[value].append(place)

    by_suffix: dict[str, list[Column]] = defaultdict(list)
    for table, identifier in identifiers.items():
        if len(name(table)) > 1:
            by_suffix[name(table)[-1] + name(identifier)[-1]].append(identifier)
    table_names = {identifier: name(table) for table, identifier in identifiers.items()}

    def is_borne_out(column: Column, target: Column, is_whole_name: bool) -> bool:
        share, is_named_as_key = overlap(column, target), name(column)[-1] in KEY_WORDS
        return is_named_as_key if share is None else share >= 0.5 and (is_whole_name or is_named_as_key)

    def by_role(column: Column) -> Column | None:
        """A name that only gives a role needs the cells to agree wholly."""
        if column in table_names or not values(column):
            return None
        if schema.types[column] != "number" and len(values(column)) >= 3:
            own = [other for other in schema.tables[column.table] if other != column and other in samples]
            labels = [other for other in own if is_unique(other) and not samples[other].has_nulls]
            if same := [label for label in labels if overlap(column, label) == 1 and values(label) != values(column)]:
                return same[0] if schema.types[column] == "text" else None
        if name(column)[-1] not in {*KEY_WORDS, "by", "to"}:
            return None
        return role_target(name(column), column.table, table_names, lambda target: overlap(column, target) == 1)

    def targets(column: Column) -> Iterator[Column]:
        words = name(column)
        for start in range(len(words)):  # billing_customer_id is a customer_id
            for target in by_name.get("".join(words[start:]), ()):
                if is_borne_out(column, target, is_whole_name=start == 0):
                    yield target
        for target in by_suffix.get("".join(words), ()):  # squad_player, of the application "squad", holds players
            if len(by_suffix["".join(words)]) == 1 and is_borne_out(column, target, is_whole_name=False):
                yield target
        if schema.types[column] == "text" and len(values(column)) >= 3:
            places = sorted({place for value in values(column) for place in holders.get(value, ())})
            yield from (target for target in map(codes.__getitem__, places) if (overlap(column, target) or 0) >= 0.9)

    keyed = {column for key in schema.keys for column in key.columns}
    referenced = {column for key in schema.keys for column in key.targets}
    found: dict[Key, None] = {}
    for column in schema.types:
        if column not in keyed and column not in referenced:
            target = next((target for target in targets(column) if target.table != column.table), None)
            target = target or by_role(column)
            if target is not None and Key((target,), (column,)) not in found:
                found[Key((column,), (target,))] = None
    keys = list(found)

    # As a last resort, tables that nothing connects are joined by columns of one name and with the same values.
    components = dict(replace(schema, keys=schema.keys + keys).components)
    members: dict[Table, list[Table]] = defaultdict(list)
    for table, home in components.items():
        members[home].append(table)
    namesakes: dict[tuple[str, ...], list[Column]] = defaultdict(list)
    for column in schema.types:
        if schema.types[column] in ("text", "number", "unknown") and name(column) not in (("id",), (stem("name"),)):
            namesakes[name(column)].append(column)
    for words, (first, *others) in namesakes.items():
        for column in others:
            share, ours, theirs = overlap(column, first), components[column.table], components[first.table]
            is_key = words[-1] in KEY_WORDS or (
                share is not None and schema.types[column] == "text" and is_unique(column, first)
            )
            if ours != theirs and is_key and (share is None or share >= 0.5):
                keys.append(Key((column,), (first,)))
                components |= dict.fromkeys(members[ours], theirs)
                members[theirs] += members.pop(ours)
    return keys


def _name(node: Node) -> tuple[str, ...]:
    words = tuple(
        map(stem, split_name(node.name.rpartition(".")[2] or node.name if isinstance(node, Table) else node.name))
    )
    return words[1:] if isinstance(node, Table) and len(words) > 1 and words[0] in PREFIXES else words


def _identifier(table: Table, schema: Schema, samples: Mapping[Column, Sample]) -> Column | None:
    """Return the column by which other tables would refer to this one."""
    primary = [column for column in schema.tables[table] if column in schema.primary_keys]
    if primary:
        return primary[0] if len(primary) == 1 else None
    for column in schema.tables[table]:
        *subject, ending = _name(column)
        is_named_so = ending in KEY_WORDS and tuple(subject) in ((), _name(table))
        if (is_named_so or "".join(_name(column)) == "".join(_name(table)) + "id") and (
            column not in samples or samples[column].is_unique
        ):
            return column
    return None


def _hints(table: tuple[str, ...], identifier: tuple[str, ...]) -> Iterator[str]:
    """Yield the names, as joined stems, that a column which refers to this table might have."""
    subject = "".join(table)
    if len(identifier) > 1 or not (identifier[0] in KEY_WORDS or identifier[0] == stem("name")):
        yield "".join(identifier)
    yield from (subject + ending for ending in ("", "".join(identifier), *sorted(KEY_WORDS)))
