"""What to import and how: the options of `recascade import`, whose help explains each."""

from enum import StrEnum
from typing import Annotated, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BeforeValidator, SecretStr, model_validator

from recascade.contracts.errors import InvalidArgument
from recascade.contracts.settings import Section

STANDARD_INPUT = "-"

OneOrMore = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value or ())
]


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class GivenLayout(StrEnum):
    PLAIN = "plain"
    """No known export, and no id is a list."""
    BASKETS = "baskets"
    """Each line of an events file is one order."""


class ImportOptions(Section):
    events: OneOrMore = ()
    items: OneOrMore = ()
    users: OneOrMore = ()
    database: SecretStr | None = None
    events_query: str | None = None
    items_query: str | None = None
    users_query: str | None = None
    column: OneOrMore = ()
    layout: GivenLayout | None = None
    no_header: bool = False
    encoding: str = "utf-8"
    date_order: DateOrder | None = None
    timezone: str = "UTC"
    decimal: DecimalMark | None = None
    action: str | None = None
    paid: OneOrMore = ()
    zero_is_unrated: bool = False
    skip_bad_rows: bool = False
    sync: bool = False
    force: bool = False
    hide: OneOrMore = ()
    dry_run: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise InvalidArgument(f"--encoding {self.encoding} is unknown; try utf-8, cp1252 or utf-16") from None
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidArgument(f"--timezone {self.timezone} is unknown; give one such as Europe/Berlin") from None
        if bool(self.database) != bool(self.events_query or self.items_query or self.users_query):
            raise InvalidArgument("--database and a query go together: --events-query, --items-query or --users-query")
        return self

    @property
    def locations(self) -> tuple[str, ...]:
        return (*self.events, *self.items, *self.users)

    def check_inputs(self) -> None:
        if not (self.locations or self.database or self.hide):
            raise InvalidArgument("there is nothing to import; give --events, --items, --users or --database")
        if self.sync and not (self.items or self.items_query):
            raise InvalidArgument("--sync needs the whole catalogue; give it with --items or --items-query")
        if self.locations.count(STANDARD_INPUT) > 1:
            raise InvalidArgument("standard input (-) can hold only one of the files")
