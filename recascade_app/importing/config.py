"""The settings of a source that is imported again and again."""

from typing import Self

from pydantic import Field, model_validator

from recascade.contracts.errors import InvalidArgument
from recascade_app.importing.options import STANDARD_INPUT, ImportOptions


class SourceConfig(ImportOptions):
    """Every key but `every_minutes` is the option of `recascade import` that has its name."""

    every_minutes: float = Field(default=15, gt=0)

    @model_validator(mode="after")
    def _check_followable(self) -> Self:
        if self.dry_run or self.hide or STANDARD_INPUT in self.locations:
            raise ValueError("dry_run, hide and standard input are only for `recascade import`")
        try:
            self.check_inputs()
        except InvalidArgument as error:
            raise ValueError(str(error).replace("--", "").replace("-query", "_query")) from None
        return self
