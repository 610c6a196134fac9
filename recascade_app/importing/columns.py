"""Which columns could hold each field, by a layout's spellings and by `--column`."""

import re
from collections.abc import Sequence

from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.layouts import LAYOUTS, FileKind, Layout, ranks, spelling

NEEDED = {
    FileKind.EVENTS: (("user_id", "session_id", "order_id"), ("item_id", "sku", "title", "item_ids")),
    FileKind.ITEMS: (("item_id",),),
    FileKind.USERS: (("user_id",),),
}
"""A file needs one field of each group."""

_FIELDS = {kind: [name for one in LAYOUTS.values() if one.kind is kind for name in one.columns] for kind in FileKind}


def _same(header: str, wanted: str) -> bool:
    return re.sub(r"[\W_]", "", header.casefold()) == re.sub(r"[\W_]", "", wanted.casefold())


class ColumnFinder:
    """Finds fields among headers. A `--column` applies to every file that has both the field and the header."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._chosen: list[tuple[str, str, str]] = []
        self._unused = dict.fromkeys(flags)
        for flag in flags:
            field, equals, header = flag.partition("=")
            if not equals or not any(self._field(kind, field) for kind in FileKind):
                fields = ", ".join(dict.fromkeys(name for kind in FileKind for name in LAYOUTS[kind].columns))
                raise InvalidArgument(f"--column {flag} is not FIELD=HEADER with one of these fields: {fields}")
            self._chosen.append((flag, field, header.strip()))

    @staticmethod
    def _field(kind: FileKind, name: str) -> str | None:
        name = name.strip().removeprefix(f"{kind}.")
        open_ended = name.startswith("context." if kind is FileKind.EVENTS else "attributes.")
        return name if open_ended or name in _FIELDS[kind] else None

    def _choices(self, kind: FileKind, headers: Sequence[str]) -> dict[str, tuple[str, list[int]]]:
        """For each field that a flag settles here: the flag, and the columns it names (none for `FIELD=`)."""
        choices = {}
        for flag, name, wanted in self._chosen:
            found = [at for at, header in enumerate(headers) if wanted and header == wanted]
            found = found or [at for at, header in enumerate(headers) if wanted and _same(header, wanted)]
            if (field := self._field(kind, name)) and (found or not wanted):
                choices[field] = flag, found
        return choices

    def candidates(self, layout: Layout, headers: Sequence[str]) -> dict[str, list[int]]:
        """The positions of the best-ranked columns for each field that the file has."""
        found = {field: columns for field, (_, columns) in self._choices(layout.kind, headers).items()}
        if "item_ids" in found:  # It stands before a flag that gave the same column as the item.
            found["item_id"] = []
        spelt = [spelling(header) for header in headers]
        if layout.kind is FileKind.EVENTS:
            for at, header in enumerate(headers):
                if header.lower().startswith("context.") and not layout.tracker:
                    found.setdefault(f"context.{header.partition('.')[2]}", [at])
            if "sku" in spelt:  # Exports of orders number each order's lines under this header.
                spelt = ["" if header == "Item #" else word for header, word in zip(headers, spelt, strict=True)]
        for field, spellings in layout.spellings().items():
            if field not in found and spellings:
                taken = {at for columns in found.values() for at in columns}
                free = [at for at in range(len(headers)) if at not in taken]
                exact = [at for at in free if headers[at] == field and not (layout.name and field in layout.columns)]
                ranked = [[at for at in free if spelt[at] in rank] for rank in ranks(spellings)]
                found[field] = next(filter(None, [exact, *ranked]), [])
        return {field: columns for field, columns in found.items() if columns}

    def chosen(self, kind: FileKind, headers: Sequence[str]) -> set[str]:
        """The fields that a flag settles in such a file. Those flags now count as used."""
        choices = self._choices(kind, headers)
        for flag, _ in choices.values():
            self._unused.pop(flag, None)
        return set(choices)

    def fit(self, kind: FileKind, cells: Sequence[str]) -> float:
        """The share of the needed fields that these cells name, if they are taken for a header."""
        found = self.candidates(LAYOUTS[kind], cells)
        return sum(bool(found.keys() & group) for group in NEEDED[kind]) / len(NEEDED[kind])

    def check_used(self) -> None:
        for flag in self._unused:
            raise InvalidArgument(f"--column {flag}: no file that has this field has such a column")
