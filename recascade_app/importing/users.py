"""A users file: an id, and attributes in every other column."""

from recascade.catalogue.validation import check_attributes
from recascade.contracts import ids
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.attributes import Changes, note_attributes, read_attributes, read_rows
from recascade_app.importing.report import count
from recascade_app.importing.source import Source
from recascade_app.importing.tables import LINE


def read_users(source: Source, users: dict[str, Changes]) -> None:
    """Add the file's attributes to `users`, by stored name. Where rows of one user differ, the later stands."""
    source.note_columns()
    rows, changes = read_attributes(source, read_rows(source, source.others(), "user_id"))
    for user_id, line, change in zip(rows["user_id"], rows[LINE], changes, strict=True):
        try:
            check_attributes(change, "user")
        except InvalidArgument as error:
            source.account.reject(f"passes a limit: {error}", line)
            continue
        source.account.taken += 1
        known = users.setdefault(ids.USER + user_id, change)
        known.update({name: value for name, value in change.items() if value is not None})
    note_attributes(source, changes)
    if repeats := rows.height - rows["user_id"].n_unique():
        source.account.notes.append(f"merged into an earlier row of the same user: {count(repeats, 'row')}")
