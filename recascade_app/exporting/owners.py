"""Whom an export makes lists for: every named user, those in a file, or every item that can be listed."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from recascade.catalogue.filters import ANY_STOCK
from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.validation import check_id
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import USER, user_name
from recascade.store.protocol import Store
from recascade_app.importing.tables import FENCE


def named_users(store: Store) -> Iterator[str]:
    """A partition at a time. Its snapshot is closed before the slow work on it starts."""
    for partition in range(store.partitions):
        with store.snapshot(partition) as snapshot:
            names = [record.user for chunk in snapshot.chunks for record in chunk]
        yield from (name[len(USER) :] for name in sorted(names) if name.startswith(USER))


def listed_items(catalogue: Catalogue) -> list[str]:
    """Sold-out ones too, since their pages need alternatives most."""
    return [catalogue.ids[row] for row in catalogue.allowed((ANY_STOCK,)).rows.tolist()]


def users_in(file: Path) -> list[str]:
    """Each user's first id, in order, from a table's user_id column or of a text file's lines."""
    kind = file.suffix.lower()
    try:
        if kind == ".parquet":
            ids = pl.read_parquet(file, columns=["user_id"], glob=False)["user_id"]
        elif kind == ".csv":
            ids = pl.read_csv(file, columns=["user_id"], infer_schema=False, glob=False)["user_id"]
        else:
            ids = pl.Series(file.read_text(encoding="utf-8-sig").split("\n"))
    except pl.exceptions.ColumnNotFoundError:
        raise InvalidArgument(f"--users {file} has no user_id column; add it, or give a .txt file of ids") from None
    except (pl.exceptions.PolarsError, UnicodeDecodeError) as error:
        raise InvalidArgument(f"--users {file} cannot be read: {str(error).splitlines()[0]}") from None
    if ids.dtype != pl.String and not ids.dtype.is_integer():
        raise InvalidArgument(f"--users {file}: user_id must be text or whole numbers, not {ids.dtype}")
    users: dict[str, str] = {}
    ids = ids.cast(pl.String)
    if kind != ".parquet":
        ids = ids.str.strip_chars().str.replace(FENCE, "")
    for row, user_id in enumerate(ids.to_list(), 1):
        if user_id:
            check_id(user_id, f"--users {file}, row {row}: the id")
            users.setdefault(user_name(user_id), user_id)
    if not users:
        raise InvalidArgument(f"--users {file} names no user")
    return list(users.values())


def in_batches(ids: Iterable[str], size: int) -> Iterator[list[str]]:
    remaining = iter(ids)
    while batch := list(islice(remaining, size)):
        yield batch
