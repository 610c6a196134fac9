"""The dashboard: static files that hold no data, and fetch it from the Admin service."""

from importlib.resources import files
from pathlib import PurePath

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def pages() -> dict[str, tuple[str, bytes]]:
    """Each file's content type and content, by its path."""
    return {
        "/" if file.name == "index.html" else f"/dashboard/{file.name}": (f"{kind}; charset=utf-8", file.read_bytes())
        for file in files(__name__).iterdir()
        if (kind := _TYPES.get(PurePath(file.name).suffix))
    }
