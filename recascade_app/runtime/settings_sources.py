"""Reads settings with pydantic-settings, and says exactly what is wrong with them."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource, InitSettingsSource, SettingsConfigDict

from recascade.contracts.errors import InvalidArgument

Model = TypeVar("Model", bound=BaseModel)
KeyPath = tuple[str, ...]

PREFIX = "RECASCADE_"
CONFIG_VARIABLE = "RECASCADE_CONFIG"
_SERVICE_LINK = re.compile(r"\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)")
"""What Kubernetes sets in every pod for a Service named recascade or recascade-something."""


def load(model: type[Model], config_file: Path | None, flags: Mapping[str, object]) -> Model:
    """`model` itself stays a plain one, so that only this function reads the environment."""
    file = config_file or os.environ.get(CONFIG_VARIABLE)

    class Loader(BaseSettings, model):  # type: ignore[valid-type, misc]
        model_config = SettingsConfigDict(env_prefix=PREFIX, env_nested_delimiter="__", validate_default=False)

        @classmethod
        def settings_customise_sources(cls, settings_cls: Any, init_settings: Any, *_: Any, **__: Any) -> Any:
            from_file = InitSettingsSource(settings_cls, _read_toml(Path(file)) if file else {})
            return init_settings, _Environment(settings_cls), from_file

    try:
        loaded = Loader(**_given(flags))
    except ValidationError as error:
        # Built by hand, because pydantic's own text quotes the input, which may be a key.
        raise InvalidArgument("; ".join(_explain(model, problem) for problem in error.errors()[:5])) from None
    return model.model_construct(loaded.model_fields_set, **dict(loaded))


class _Environment(EnvSettingsSource):
    """Also refuses a misspelt variable, and reads a list with commas."""

    def __init__(self, model: type[BaseSettings]) -> None:
        super().__init__(model)
        known = {variable(path): field for path, field in leaves(model)}
        tables = tuple(f"{name}__" for name, field in known.items() if get_origin(field.annotation) is dict)
        self.env_vars = {}
        for name, text in os.environ.items():
            if not name.startswith(PREFIX) or name == CONFIG_VARIABLE or _SERVICE_LINK.match(f"{name}={text}"):
                continue
            if name not in known and not name.startswith(tables):
                raise InvalidArgument(f"{name} is not a setting: {_suggest(name, [*known, CONFIG_VARIABLE])}")
            empty_list = not text and name in known and self.field_is_complex(known[name])
            self.env_vars[name.lower()] = "[]" if empty_list else text

    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        if value.lstrip()[:1] != "{" and (value[:1], value[-1:]) != ("[", "]"):
            return [part.strip() for part in value.split(",") if part.strip()]
        try:
            return json.loads(value)
        except ValueError as error:
            raise InvalidArgument(f"the {PREFIX} variable for {field_name} is not valid JSON: {error}") from None


def leaves(model: type[BaseModel], above: KeyPath = ()) -> Iterator[tuple[KeyPath, FieldInfo]]:
    """Every setting that is not itself a section."""
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from leaves(field.annotation, (*above, name))
        else:
            yield (*above, name), field


def variable(path: KeyPath) -> str:
    return PREFIX + "__".join(path).upper()


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _given(flag) if isinstance(flag, Mapping) else flag for key, flag in flags.items() if flag is not None}


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InvalidArgument(f"cannot read the config file {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidArgument(f"the config file {file} is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise InvalidArgument(f"{file} is not valid TOML: {error}") from None


def _explain(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        names = {".".join(path[:length]) for path, _ in leaves(model) for length in range(1, len(path) + 1)}
        if len(problem["loc"]) > 2:
            names |= {f"{name.rpartition('.')[0]}.{key}" for key in _entry_keys(model, problem["loc"][0])}
        if len(problem["loc"]) > 1 and problem["loc"][-1] in names:
            return f"{name} is not a setting: {problem['loc'][-1]} belongs above the file's first [section]"
        return f"{name} is not a setting: {_suggest(name, sorted(names))}"
    if problem["type"] == "tuple_type":
        return f"setting {name}: give a list, in square brackets even if it has one entry"
    return f"setting {name}: {problem['msg'].removeprefix('Value error, ')}"


def _entry_keys(model: type[BaseModel], table: str) -> Iterable[str]:
    """The settings of each entry of a table, such as `sources`, whose entries users name."""
    return [key for kind in get_args(model.model_fields[table].annotation) for key in getattr(kind, "model_fields", ())]


def _suggest(name: str, names: list[str]) -> str:
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"did you mean {nearest[0]}?" if nearest else "`recascade config` lists them"
