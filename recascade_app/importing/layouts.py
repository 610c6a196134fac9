"""The known layouts of exports, which layouts.toml lists, and how a file is recognised as one."""

import re
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cache
from importlib.resources import files
from typing import Literal

import msgspec
import polars as pl


class FileKind(StrEnum):
    EVENTS = "events"
    ITEMS = "items"
    USERS = "users"


def spelling(header: str) -> str:
    """Its English letters and its digits, in lower case, without a type such as "(float)" at the end."""
    return re.sub(r"\((string|text|int|integer|long|float|double)\)$|[^a-z0-9]", "", header.lower())


@cache
def ranks(spellings: str) -> list[set[str]]:
    return [set(map(spelling, rank.split(","))) - {""} for rank in spellings.split(";")]


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kind: FileKind
    name: str = ""
    """Empty for a plain file."""
    signature: list[str] = []
    """A file needs one header of each entry. "=a|b" stands for a column that mostly holds those words."""
    refusal: str = ""
    """If set, the layout is not read, and this begins the advice to use a product feed."""
    columns: dict[str, str] = {}
    """The spellings of each field."""
    attributes: dict[str, str] = {}
    """The spellings of attributes that get a name of ours."""
    keep_others: bool = True
    """Whether the other columns of an items or users file are attributes, unless they are `private`."""
    private: str = ""
    """The spellings of columns that are never read."""
    lists: dict[str, str] = {}
    """By field, the pattern that divides its entries."""
    html: bool = False
    """Descriptions are HTML, and titles may hold its entities."""
    options: str = ""
    """Matches the spelling of the columns that hold the name or the value of a numbered option."""
    rows_are: Literal["items", "variants", "stock"] = "items"
    """Or variants of the row's item, told apart by their options; or the stock of such a variant in one place."""
    nested: dict[str, list[str]] = {}
    """Columns of objects or of lists of them, and the keys that become columns. Each entry becomes a row.

    In "a|b" the column is called a, and the key b fills it too.
    """
    tracker: bool = False
    """A log of everything that visitors did, so a row without an item or a known action is no error."""

    def spellings(self) -> dict[str, str]:
        """Of every field, in the order in which they claim columns."""
        own = self.columns | {f"attributes.{name}": spellings for name, spellings in self.attributes.items()}
        return own | {field: spellings for field, spellings in LAYOUTS[self.kind].columns.items() if field not in own}

    def fits(self, headers: Sequence[str], sample: Callable[[], pl.DataFrame]) -> bool:
        spelt = set(map(spelling, headers))

        def has(entry: str) -> bool:
            names, _, words = entry.partition("=")
            if spelt & ranks(names)[0] or not words:
                return bool(spelt & ranks(names)[0])
            return any(2 * cells.str.contains(f"^({words})(,|$)").sum() > cells.count() for cells in sample())

        return bool(self.signature) and all(map(has, self.signature))


LAYOUTS = msgspec.toml.decode((files(__package__) / "layouts.toml").read_bytes(), type=dict[str, Layout])
