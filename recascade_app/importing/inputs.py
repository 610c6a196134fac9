"""Where data comes from. Whatever is not a file is first saved whole as one, so a broken transfer changes nothing."""

import base64
import http.client
import re
import shutil
import string
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import msgspec

from recascade.contracts.errors import FailedPrecondition, InvalidArgument, Unavailable
from recascade_app.importing.options import STANDARD_INPUT

SILENCE_SECONDS, DOWNLOAD_SECONDS = 120, 3600
"""How long a server may say nothing, and how long it may take in all."""
GZIP = b"\x1f\x8b"
_RECORDS_HELD = 10_000


class Input(NamedTuple):
    name: str
    """For messages, so it holds no password or token."""
    path: Path
    headers: list[str] | None = None
    """Set if `path` holds records that `spooled` wrote, in which a missing key is an empty cell."""
    open_end: bytes = b""
    """The last byte of an uncompressed download that has no stated length and does not end a line."""


def _new_file(scratch: Path) -> IO[bytes]:
    return tempfile.NamedTemporaryFile(dir=scratch, delete=False)


def saved(stream: IO[bytes], scratch: Path) -> Path:
    with _new_file(scratch) as file:
        shutil.copyfileobj(stream, file)
    return Path(file.name)


def fetch(location: str, scratch: Path) -> Input:
    """A file, a pipe, standard input or an http(s) URL."""
    if location.lower().startswith(("http://", "https://")):
        return _download(location, scratch)
    if "://" in location:
        raise InvalidArgument("only http and https URLs can be imported; give a database's with --database")
    path, piped = Path(location), location == STANDARD_INPUT
    if not piped and path.is_file():
        return Input(location, path)
    if not (piped or path.is_fifo()):
        raise InvalidArgument(f"{re.sub(':.*@', ':***@', location)} is not a file. Check its name.")
    with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as stream:
        return Input("standard input" if piped else location, saved(stream, scratch))


class _SignIn(urllib.request.BaseHandler):
    """Sends a URL's `user:password` after a redirect too, but never to another host or from https to http."""

    def __init__(self, user: str, url: str) -> None:
        self._user, self._first = base64.b64encode(unquote(user).encode()).decode(), urlsplit(url)

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        to = urlsplit(request.full_url)
        if self._user and to.netloc == self._first.netloc and to.scheme in (self._first.scheme, "https"):
            request.add_unredirected_header("Authorization", f"Basic {self._user}")
        return request

    https_request = http_request


def _download(url: str, scratch: Path) -> Input:
    try:
        parts = urlsplit(url)
        _ = parts.port  # A password with a slash or # in it ends up here.
    except ValueError:
        raise InvalidArgument("a URL cannot be read; percent-encode any / # ? or @ in its password") from None
    parts, user = parts._replace(netloc=parts.netloc.rpartition("@")[2]), parts.netloc.rpartition("@")[0]
    name, deadline = parts._replace(query="", fragment="").geturl(), time.monotonic() + DOWNLOAD_SECONDS
    url = quote(parts.geturl(), safe=string.punctuation, errors="surrogateescape")
    opener = urllib.request.build_opener(_SignIn(user, url))
    opener.addheaders = [("Accept-Encoding", "gzip"), ("User-Agent", "recascade")]
    try:
        with opener.open(url, timeout=SILENCE_SECONDS) as answer, _new_file(scratch) as file:
            last = b""
            while block := answer.read1(2**20):
                file.write(block)
                last = block.rstrip(b"\0")[-1:] or last  # UTF-16 pads a line's end.
                if time.monotonic() > deadline:
                    raise TimeoutError(f"it took more than {DOWNLOAD_SECONDS} s")
            if answer.status != 200 or answer.length:
                raise OSError("it was cut short" if answer.length else f"the server answered {answer.status}")
            file.seek(0)
            marked = answer.length == 0 or answer.chunked or file.read(2) == GZIP
            return Input(name, Path(file.name), open_end=b"" if marked else last.strip(b"\r\n"))
    except http.client.IncompleteRead:
        cause = "it was cut short"
    except urllib.error.HTTPError as error:  # The messages of this and the next may quote a query.
        cause = f"the server answered {error.code}"
    except (http.client.InvalidURL, ValueError):
        cause = "it is no valid URL, or redirects to one that is not"
    except (OSError, http.client.HTTPException) as error:
        cause = str(error)
    raise Unavailable(f"{name} could not be downloaded: {cause}. Nothing was stored.")


def spooled(name: str, records: Iterable[Mapping[str, Any]], scratch: Path, headers: Iterable[str] = ()) -> Input:
    """Write records as JSON Lines, a few at a time. Their keys are added to `headers`."""
    encoder, keys, rest = msgspec.json.Encoder(enc_hook=str), dict.fromkeys(headers), iter(records)
    with _new_file(scratch) as file:
        while some := list(islice(rest, _RECORDS_HELD)):
            keys |= dict.fromkeys(key for record in some for key in record)
            file.write(encoder.encode_lines(some))
    return Input(name, Path(file.name), list(keys))


def query(database: str, sql: str, name: str, since: datetime, scratch: Path) -> Input:
    """The rows of a query, which may use the parameter `:since`. Nothing that it writes is committed."""
    try:
        import sqlalchemy
    except ImportError:
        raise FailedPrecondition("--database needs an extra: pip install 'recascade[sql]'") from None
    try:
        url = sqlalchemy.make_url(database)
        if "@" in f"{url.host}{url.database}":
            raise ValueError
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InvalidArgument(
            "--database must be a URL such as postgresql://user:password@host/name, with any @ in a password as %40"
        ) from None
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    elif url.drivername == "sqlite" and url.database and "uri" not in url.query:
        # Otherwise its driver would create a missing file, and commit a DROP.
        url = url.set(database=f"file:{quote(url.database)}").update_query_dict({"mode": "ro", "uri": "true"})
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect().execution_options(yield_per=_RECORDS_HELD, postgresql_readonly=True) as connection:
            rows = connection.execute(sqlalchemy.text(sql), {"since": since})
            headers = list(rows.keys())
            if twice := [header for header in headers if headers.count(header) > 1]:
                raise InvalidArgument(f"{name} has two columns called {twice[0]!r}. Rename one with AS.")
            return spooled(name, (dict(zip(headers, row, strict=True)) for row in rows), scratch, headers)
    except ImportError as error:
        raise FailedPrecondition(f"--database needs its driver: install the package that has {error.name}") from None
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        for secret in filter(None, (url.password, *url.normalized_query.get("password", ()))):
            cause = cause.replace(secret, "***")
        raise Unavailable(f"{name} failed: {cause.rstrip('.')}. Nothing was stored.") from None
