"""What the user may say about how to read and store files."""

from dataclasses import dataclass
from enum import StrEnum
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from recascade.contracts.errors import InvalidArgument


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True)
class ImportOptions:
    """The flags of `recascade import`, whose help explains each."""

    encoding: str = "utf-8-sig"
    no_header: bool = False
    date_order: DateOrder | None = None
    timezone: str = "UTC"
    decimal: DecimalMark | None = None
    action: str | None = None
    zero_is_unrated: bool = False
    skip_bad_rows: bool = False
    sync: bool = False
    force: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise InvalidArgument(f"--encoding {self.encoding} is unknown; try utf-8, cp1252 or utf-16") from None
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidArgument(f"--timezone {self.timezone} is unknown; give one such as Europe/Berlin") from None
