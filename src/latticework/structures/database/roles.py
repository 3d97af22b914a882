"""Finds the table that a column refers to by a role, as `approver_id` and `Replaces Ref` do."""

from collections.abc import Callable, Mapping, Sequence

from latticework.structures.database.schema import Column, Table
from latticework.text.words import stems

STAFF = set(
    stems("employee emp staff worker crew agent officer associate assoc consultant engineer developer teacher doctor")
)
PUBLIC = set(stems("user member customer client person account contact"))
SUPERIORS = set(stems("manager mgr supervisor supv mentor boss reports"))  # of one's own kind, if that is staff
OWN_KIND = set(stems("parent previous prior predecessor referrer referred replaces"))
STAFF_ROLES = SUPERIORS | set(stems("by rep owner assignee assigned approver editor handler cashier technician"))
KEY_PARTS = set(stems("id key no ref by"))
PUBLIC_ROLES = set(stems("buyer bidder borrower guarantor payer payee sender recipient author requester"))


def role_target(
    words: Sequence[str],
    table: Table,
    identifiers: Mapping[Column, Sequence[str]],
    holds_all: Callable[[Column], bool],
) -> Column | None:
    """Return the one identifier that a column of these stems can mean. Where two would do, there is none.

    Args:
        identifiers: Each table's identifier, with the stems of the table's name.
        holds_all: Tells whether an identifier has every value of the column.
    """
    roles = set(words)
    if not (roles & OWN_KIND or roles & STAFF_ROLES or roles & PUBLIC_ROLES):
        return None
    own = [column for column in identifiers if column.table == table]
    staff = [column for column, name in identifiers.items() if STAFF & set(name)]
    public = [column for column, name in identifiers.items() if name[-1] in PUBLIC]
    preferences = []
    is_own_kind = bool(roles & OWN_KIND) and roles <= {
        *OWN_KIND,
        *KEY_PARTS,
        *(word for c in own for word in identifiers[c]),
    }
    if roles >= set(stems("referred by")) and set(staff) - set(
        own
    ):  # a patient is referred by a doctor, a user by a user
        return None
    if is_own_kind or (roles & SUPERIORS and set(own) & {*staff, *public}):
        preferences.append(own)
    if roles & STAFF_ROLES and not roles & OWN_KIND:
        preferences.append(staff or [column for column in public if identifiers[column][-1] == "user"])
    if roles & PUBLIC_ROLES:
        preferences.append(public)
    fitting = next(filter(None, (list(filter(holds_all, candidates)) for candidates in preferences)), [])
    return fitting[0] if len(fitting) == 1 else None
