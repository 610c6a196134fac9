"""A users file: an id, and attributes in the other columns."""

from recascade.catalogue.item import Attributes
from recascade.catalogue.validation import check_attributes
from recascade.contracts import ids
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.attributes import attribute_columns, note_attributes, read_attributes, read_rows
from recascade_app.importing.report import LINE
from recascade_app.importing.source import SourceFile


def read_users(source: SourceFile, users: dict[str, Attributes]) -> None:
    """Add the file's attributes to `users`, by stored name. Where rows of one user differ, the later stands."""
    report, names = source.report, attribute_columns(source)
    rows, changes = read_attributes(source, read_rows(source, names, "user_id"), names)
    own = set()
    for user_id, line, change in zip(rows["user_id"], rows[LINE], changes, strict=True):
        try:
            check_attributes(change, "user")
        except InvalidArgument as error:
            report.reject(f"passes a limit: {error}", line)
            continue
        report.taken += 1
        own.add(user := ids.user_name(user_id))
        users.setdefault(user, {}).update({name: value for name, value in change.items() if value is not None})
    note_attributes(source, changes)
    report.tallies["merged into an earlier row of the same user"] = report.taken - len(own)
