"""Which column holds which field: the usual spellings of headers, and `--column`."""

import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.report import quoted


class Kind(StrEnum):
    EVENTS = "events"
    ITEMS = "items"
    USERS = "users"


_USER = (
    "userid customerid clientid memberid accountid reviewerid buyerid uid customerno customernumber customeruser"
    " customeruserid / user customer username / email customeremail emailaddress billingemail emailbilling"
)
_ITEM = (
    "itemid productid movieid bookid articleid contentid songid trackid videoid postid iid stockcode isbn asin"
    " productcode itemcode itemno itemnumber productno productnumber"
)
SPELLINGS = {
    Kind.EVENTS: {
        "user_id": _USER,
        "session_id": "sessionid / session visitorid anonymousid userpseudoid usersession",
        "item_id": f"{_ITEM} / item product movie article",
        "sku": "sku lineitemsku itemsku productsku variantsku",
        "title": "lineitemname itemname productname producttitle itemtitle / title / description",
        "action": "action eventtype actiontype eventname / event behavior behaviour behaviortype interaction"
        " / interactiontype activitytype activity",
        "rating": "rating bookrating userrating stars overall / score",
        "timestamp": "timestamp datetime eventtime eventtimestamp ts createdat invoicedate orderdate purchasedate"
        " unixreviewtime occurredat / date eventdate datecreated created / transactiondate timestamputc"
        " viewedat clickedat purchasedat orderedat ratedat / time",
        "time_of_day": "time timeofday",
        "event_id": "eventid",
        "order_id": "orderid invoiceno invoiceid transactionid / ordernumber orderno invoicenumber / order invoice",
        "quantity": "quantity qty lineitemquantity itemquantity quantityrefund",
        "status": "financialstatus orderstatus / status",
        "cancelled": "cancelledat canceledat / cancelled canceled iscancelled iscanceled",
        "context": "context",
    },
    Kind.ITEMS: {
        "item_id": f"{_ITEM} / id / handle urlhandle / sku / item product movie article",
        "title": "title producttitle itemtitle booktitle movietitle / name productname itemname headline",
        "description": "description productdescription itemdescription bodyhtml / summary overview body",
        "categories": "categories category genres genre / productcategory productcategories",
        "tags": "tags tag / keywords",
        "sku": "sku productsku itemsku variantsku",
        "embedding": "embedding / vector",
        "parent_id": "parentid / parent itemgroupid",
        "hidden": "hidden ishidden",
        "published": "published ispublished publishedononlinestore / active isactive enabled isenabled",
        "publish_time": "publishtime publishedat publishdate publisheddate datepublished",
        "expire_time": "expiretime expiresat expiredate expirydate expirationdate / expires",
        "attributes": "attributes",
    },
    Kind.USERS: {"user_id": _USER.replace("/", "/ id /", 1), "attributes": "attributes"},
}
"""Ranks are divided by "/". The first rank that a file has wins; two columns of that rank are an error."""

NEEDED = {
    Kind.EVENTS: (("user_id", "session_id", "order_id"), ("item_id", "sku", "title")),
    Kind.ITEMS: (("item_id",),),
    Kind.USERS: (("user_id",),),
}
"""A file needs one field of each group."""


def spelling(header: str) -> str:
    return re.sub(r"[^a-z0-9]", "", header.lower())


def _same(header: str, wanted: str) -> bool:
    return re.sub(r"[\W_]", "", header.casefold()) == re.sub(r"[\W_]", "", wanted.casefold())


class Columns:
    """Finds fields among headers. A `--column` applies to every file that has both the field and the header."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._chosen: list[tuple[str, str, str]] = []
        self._unused = dict.fromkeys(flags)
        for flag in flags:
            field, equals, header = flag.partition("=")
            if not equals or not any(self._field(kind, field) for kind in Kind):
                fields = ", ".join(dict.fromkeys(name for table in SPELLINGS.values() for name in table))
                raise InvalidArgument(f"--column {flag} is not FIELD=HEADER with one of these fields: {fields}")
            self._chosen.append((flag, field, header.strip()))

    @staticmethod
    def _field(kind: Kind, name: str) -> str | None:
        name = name.strip().removeprefix(f"{kind}.")
        return name if name in SPELLINGS[kind] or (kind is Kind.EVENTS and name.startswith("context.")) else None

    def _choices(self, kind: Kind, headers: Sequence[str]) -> dict[str, tuple[str, list[int]]]:
        """For each field that a flag settles here: the flag, and the columns it names (none for `FIELD=`)."""
        choices = {}
        for flag, name, wanted in self._chosen:
            found = [at for at, header in enumerate(headers) if wanted and header == wanted]
            found = found or [at for at, header in enumerate(headers) if wanted and _same(header, wanted)]
            if (field := self._field(kind, name)) and (found or not wanted):
                choices[field] = flag, found
        return choices

    def _candidates(self, kind: Kind, headers: Sequence[str]) -> dict[str, list[int]]:
        found = {field: columns for field, (_, columns) in self._choices(kind, headers).items()}
        spelt = [spelling(header) for header in headers]
        if kind is Kind.EVENTS:
            if "lineitemname" in spelt and "name" in spelt:  # Shopify calls the order's number its name.
                found.setdefault("order_id", [spelt.index("name")])
            for at, header in enumerate(headers):
                if header.lower().startswith("context."):
                    found.setdefault(f"context.{header.partition('.')[2]}", [at])
            if "sku" in spelt:  # WooCommerce numbers each order's lines under this header.
                spelt = ["" if header == "Item #" else word for header, word in zip(headers, spelt, strict=True)]
        for field, ranks in SPELLINGS[kind].items():
            if field not in found:
                taken = {at for columns in found.values() for at in columns}
                free = [at for at in range(len(headers)) if at not in taken]
                ranked = [[at for at in free if spelt[at] in rank.split()] for rank in ranks.split("/")]
                found[field] = next(filter(None, [[at for at in free if headers[at] == field], *ranked]), [])
        return {field: columns for field, columns in found.items() if columns}

    def chosen(self, kind: Kind, headers: Sequence[str]) -> set[str]:
        """The fields that a flag settles in such a file."""
        return set(self._choices(kind, headers))

    def fit(self, kind: Kind, cells: Sequence[str]) -> bool:
        """Whether these cells could be the header of such a file."""
        found = self._candidates(kind, cells)
        return all(found.keys() & group for group in NEEDED[kind])

    def find(self, kind: Kind, headers: Sequence[str], path: Path) -> dict[str, int]:
        """The position of each field that the file has."""
        found = self._candidates(kind, headers)
        for flag, _ in self._choices(kind, headers).values():
            self._unused.pop(flag, None)
        for group in NEEDED[kind]:
            if not found.keys() & group:
                raise InvalidArgument(
                    f"{path}: no column is known as {group[0]}; the columns are {', '.join(map(quoted, headers))}. "
                    f"Name it with --column {group[0]}=HEADER, or by number with --no-header --column {group[0]}=1."
                )
        for field, columns in found.items():
            if len(columns) > 1:
                names = [headers[at] for at in columns]
                remedy = f"Choose with --column {quoted(f'{field}={names[0]}')}"
                raise InvalidArgument(
                    f"{path}: {' and '.join(map(quoted, names))} could each be {field}. "
                    f"{remedy if len(set(names)) > 1 else 'Rename one of them'}."
                )
        return {field: columns[0] for field, columns in found.items()}

    def check_used(self) -> None:
        for flag in self._unused:
            raise InvalidArgument(f"--column {flag}: no file that has this field has such a column")
