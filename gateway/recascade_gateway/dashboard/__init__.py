"""The dashboard and the browser script: static files that hold no data, and fetch it through the API."""

from importlib.resources import files
from pathlib import PurePath

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def pages() -> dict[str, tuple[str, bytes]]:
    """Each file's content type and content, by its path."""
    paths = {f"/dashboard/{file.name}": file for file in files(__name__).iterdir()}
    paths["/"] = paths.pop("/dashboard/index.html")
    paths["/recascade.js"] = files("recascade_gateway") / "browser" / "recascade.js"
    return {
        path: (f"{kind}; charset=utf-8", file.read_bytes())
        for path, file in paths.items()
        if (kind := _TYPES.get(PurePath(file.name).suffix))
    }
