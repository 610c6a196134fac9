"""Rewrites the table of users while the store serves, so that no fragment of a deleted user is left.

`secure_delete` zeroes every freed page, but misses the copies that SQLite leaves in a page's unused part when it moves
a record. VACUUM would remove them, and stop all writers for as long as it took. Here the users are copied to a spare
table in short transactions, while triggers repeat other writers' changes. Then the two trade names, and the old one
is emptied. Cut short at any point, this leaves a sound store, and the next run clears up.
"""

import shutil
import time

from recascade.contracts.errors import Unavailable
from recascade.store.sqlite_link import Database, SqliteLink
from recascade.store.sqlite_schema import create_users

USERS_AT_ONCE = 500

_FORGET = "DELETE FROM spare WHERE id = OLD.id;"
_COPY = "INSERT INTO spare SELECT * FROM users WHERE id = NEW.id;"
_WHILE_FILLING = {"insert": _COPY, "update": _FORGET + _COPY, "delete": _FORGET}
_WHILE_EMPTYING = {"update": _FORGET, "delete": _FORGET}


def rewrite_users(database: Database) -> None:
    """Only one process at a time may call it."""
    _discard_spare(database)
    _check_room(database)
    with database.write() as link:
        create_users(link, "spare")
        _set_triggers(link, _WHILE_FILLING)
    try:
        _in_steps(database, "users", "INSERT OR IGNORE INTO spare SELECT * FROM users")
        with database.write() as link:
            _set_triggers(link, {})
            for old, new in (("users", "former"), ("spare", "users"), ("former", "spare")):
                link.run(f"ALTER TABLE {old} RENAME TO {new}")
            _set_triggers(link, _WHILE_EMPTYING)
    except Unavailable:
        _discard_spare(database)
        raise
    _discard_spare(database)


def _check_room(database: Database) -> None:
    """The copy must not take the space that events need."""
    used, free = database.used_bytes()
    if (lacking := 2 * used - free - shutil.disk_usage(database.path).free) > 0:
        raise Unavailable(
            f"removing deleted users' fragments from {database.path} needs {lacking // 2**20 + 1:,} MiB more free space"
        )


def _set_triggers(link: SqliteLink, actions: dict[str, str]) -> None:
    for event in _WHILE_FILLING:
        link.run(f"DROP TRIGGER IF EXISTS spare_{event}")
    for event, action in actions.items():
        link.run(f"CREATE TRIGGER spare_{event} AFTER {event} ON users BEGIN {action} END")


def _in_steps(database: Database, table: str, statement: str) -> None:
    """Run a statement on the table's present rows, a few at a time, and leave writers half of the time."""
    ((done, last),) = database.link().run(f"SELECT 0, coalesce(max(id), 0) FROM {table}")
    next_step = f"SELECT max(id) FROM (SELECT id FROM {table} WHERE id > ? ORDER BY id LIMIT {USERS_AT_ONCE})"
    while done < last:
        with database.write() as link:
            started, end = time.monotonic(), link.run(next_step, (done,))[0][0] or last
            link.run(f"{statement} WHERE id > ? AND id <= ?", (done, end))
        time.sleep(time.monotonic() - started)
        done = end


def _discard_spare(database: Database) -> None:
    if not database.link().run("SELECT 1 FROM sqlite_schema WHERE name = 'spare'"):
        return
    with database.write() as link:
        _set_triggers(link, _WHILE_EMPTYING)
    _in_steps(database, "spare", "DELETE FROM spare")
    with database.write() as link:
        _set_triggers(link, {})
        link.run("DROP TABLE spare")
        database.scrub_after_write()
