"""Settings as commented TOML, with secrets masked."""

import json
import re
import textwrap
from functools import reduce

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from recascade_app.runtime.settings_sources import leaves, variable

MASK = "**********"


def describe(settings: BaseModel) -> str:
    lines: list[str] = []
    section: tuple[str, ...] = ()
    # TOML wants a table's own keys before its sub-tables.
    for path, field in sorted(leaves(type(settings)), key=lambda leaf: leaf[0][:-1]):
        if path[:-1] != section:
            section = path[:-1]
            lines += [f"[{'.'.join(section)}]", ""]
        value = to_jsonable_python(reduce(getattr, path, settings))
        lines += [f"# {line}" for line in textwrap.wrap(" ".join((field.description or "").split()), 110)]
        lines.append(f"# {variable(path)}")
        lines += [f"# {path[-1]} is unset" if value is None else f"{path[-1]} = {_toml(value)}", ""]
    return "\n".join(lines)


def mask_password(text: str) -> str:
    """A user's name may hold an @, and a mistyped URL may lack a slash or have one in its password."""
    text = re.sub(r"(:/+(?:[^:/]*:)?).+@", rf"\1{MASK}@", text)
    text = re.sub(r"^(https?://[^?]*\?).+", rf"\1{MASK}", text)  # A feed's query often holds its token.
    return re.sub(r"([?&]\w*password=)[^&]*", rf"\1{MASK}", text)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(entry)}" for key, entry in value.items() if entry is not None)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(mask_password(value) if isinstance(value, str) else value, ensure_ascii=False)
