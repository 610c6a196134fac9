"""Reads settings from flags, the environment and a TOML file, and says exactly what is wrong with them."""

import difflib
import json
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from recascade.contracts.errors import InvalidArgument

Model = TypeVar("Model", bound=BaseModel)
KeyPath = tuple[str, ...]

PREFIX = "RECASCADE_"
CONFIG_VARIABLE = "RECASCADE_CONFIG"


def load(model: type[Model], config_file: Path | None, flags: Mapping[str, object]) -> Model:
    file = config_file or os.environ.get(CONFIG_VARIABLE)
    values = _read_toml(Path(file)) if file else {}
    _overlay(values, _read_environment(model))
    _overlay(values, flags)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # Built by hand, because pydantic's own text quotes the input, which may be a key.
        raise InvalidArgument("; ".join(_explain(model, problem) for problem in error.errors()[:5])) from None


def leaves(model: type[BaseModel], above: KeyPath = ()) -> Iterator[tuple[KeyPath, FieldInfo]]:
    """Every setting that is not itself a section."""
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from leaves(field.annotation, (*above, name))
        else:
            yield (*above, name), field


def variable(path: KeyPath) -> str:
    return PREFIX + "__".join(path).upper()


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InvalidArgument(f"cannot read the config file {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidArgument(f"the config file {file} is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise InvalidArgument(f"{file} is not valid TOML: {error}") from None


def _read_environment(model: type[BaseModel]) -> dict[str, Any]:
    known = {variable(path): (path, field) for path, field in leaves(model)}
    values: dict[str, Any] = {}
    for name, text in os.environ.items():
        if not name.startswith(PREFIX) or name == CONFIG_VARIABLE:
            continue
        if name not in known:
            raise InvalidArgument(f"{name} is not a setting: {_suggest(name, [*known, CONFIG_VARIABLE])}")
        (*sections, key), field = known[name]
        table = values
        for section in sections:
            table = table.setdefault(section, {})
        table[key] = _parse(name, text, field.annotation)
    return values


def _parse(name: str, text: str, annotation: Any) -> object:
    """Lists are comma-separated or JSON, and tables are JSON. Pydantic reads the rest from text."""
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    first = get_args(options[0])[0] if get_origin(options[0]) is Annotated else options[0]
    kind = get_origin(first) or first
    if not isinstance(kind, type) or kind is str or not issubclass(kind, Sequence | AbstractSet | Mapping | BaseModel):
        return text
    if issubclass(kind, Mapping | BaseModel) or (text.startswith("[") and text.endswith("]")):
        try:
            return json.loads(text)
        except ValueError as error:
            raise InvalidArgument(f"{name} is not valid JSON: {error}") from None
    return [part.strip() for part in text.split(",") if part.strip()]


def _overlay(values: dict[str, Any], over: Mapping[str, Any]) -> None:
    for key, value in over.items():
        if isinstance(value, Mapping):
            if not isinstance(values.get(key), dict):
                values[key] = {}
            _overlay(values[key], value)
        elif value is not None:
            values[key] = value


def _explain(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        names = {".".join(path[:length]) for path, _ in leaves(model) for length in range(1, len(path) + 1)}
        if len(problem["loc"]) > 1 and problem["loc"][-1] in names:
            return f"{name} is not a setting: {problem['loc'][-1]} belongs above the file's first [section]"
        return f"{name} is not a setting: {_suggest(name, sorted(names))}"
    if problem["type"] == "tuple_type":
        return f"setting {name}: give a list, in square brackets even if it has one entry"
    return f"setting {name}: {problem['msg'].removeprefix('Value error, ')}"


def _suggest(name: str, names: list[str]) -> str:
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"did you mean {nearest[0]}?" if nearest else "`recascade config` lists them"
