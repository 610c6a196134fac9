"""Errors that name a field of a request, for the client's encoder and the HTTP decoder."""

from collections.abc import Callable, Iterable
from typing import Any, Self


class FieldError(Exception):
    """A bad value. Its path is built as the error propagates, so that valid input never pays for one."""

    def __init__(self, problem: str) -> None:
        self.problem, self.path = problem, ""

    def under(self, step: str | int) -> Self:
        """Put a field's name or a list's index in front of the path."""
        self.path = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}") + self.path
        return self

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.') or 'the body'} {self.problem}"


def convert_each(convert: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
    """Convert a list's entries. A `FieldError` gets the index of the entry that caused it."""
    converted: list[Any] = []
    try:
        for value in values:
            converted.append(convert(value))
    except FieldError as error:
        raise error.under(len(converted)) from None
    return converted
