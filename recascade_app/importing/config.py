"""The settings of a source that is imported again and again."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from recascade.contracts.settings import Section
from recascade_app.importing.options import DateOrder, DecimalMark, ImportOptions

OneOrMore = Annotated[tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]


class SourceConfig(Section):
    """Every key but `every_minutes` is the option of `recascade import` that has its name."""

    every_minutes: float = Field(default=15, gt=0)
    events: OneOrMore = ()
    items: OneOrMore = ()
    users: OneOrMore = ()
    database: SecretStr | None = None
    events_query: str | None = None
    items_query: str | None = None
    users_query: str | None = None
    column: OneOrMore = ()
    layout: str | None = None
    no_header: bool = False
    encoding: str = ImportOptions.encoding
    date_order: DateOrder | None = None
    timezone: str = ImportOptions.timezone
    decimal: DecimalMark | None = None
    action: str | None = None
    paid: OneOrMore = ()
    zero_is_unrated: bool = False
    skip_bad_rows: bool = False
    sync: bool = False
    force: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self
