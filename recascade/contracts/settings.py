"""The base of every group of settings. Each group stands beside the code that it tunes."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Misspelt keys and impossible values fail at start-up. `recascade config` prints each field's docstring."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)
