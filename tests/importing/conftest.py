import contextlib
import math

import pytest

from recascade.contracts import ids
from recascade.interactions.records import unpack_attributes, unpack_log
from recascade.store import open_store
from recascade_app.importing import writing
from recascade_app.importing.command import import_files
from recascade_app.importing.options import ImportOptions
from recascade_app.importing.shelf import Shelf
from recascade_app.runtime.settings import Settings


class Shop:
    """Writes files, imports them, and reads back what the store holds."""

    def __init__(self, folder, capsys):
        self.folder, self.location, self.config, self._capsys = folder, str(folder / "store"), {}, capsys

    def file(self, content, name=None):
        if not isinstance(content, str | bytes):
            return content
        path = self.folder / (name or f"file{len(list(self.folder.iterdir()))}.csv")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load(self, events=(), items=(), users=(), columns=(), **options):
        """Each kind is a path, a file's content, or a list of these. Returns what was printed."""
        files = [
            [*map(self.file, kind if isinstance(kind, list | tuple) else [kind])] for kind in (events, items, users)
        ]
        import_files(Settings(store=self.location, **self.config), *files, columns, ImportOptions(**options))
        return self._capsys.readouterr().out

    def open(self):
        return contextlib.closing(open_store(self.location))

    def shelf(self):
        with self.open() as store:
            return Shelf(store)

    @property
    def items(self):
        return self.shelf().stored

    def records(self):
        with self.open() as store:
            return {record.user: record for record in store.read_users(store.sample_users(10_000))}

    def attributes(self):
        return {user: unpack_attributes(record.profile) for user, record in self.records().items()}

    def logs(self, *fields):
        """For each stored name, its events as tuples of these fields, or as the values of the only one."""
        names = {ids.item_key(item_id): item_id for item_id in self.items}
        actions = {code: name for name, code in Settings(**self.config).events.codes.items()}

        def shown(event):
            rating = None if math.isnan(event["rating"]) else float(event["rating"])
            known = {"item": names[event["key"]], "action": actions[event["action"]], "rating": rating}
            values = tuple(known[field] if field in known else event[field].tolist() for field in fields)
            return values if len(values) > 1 else values[0]

        return {user: [*map(shown, unpack_log(record.log))] for user, record in self.records().items()}


@pytest.fixture
def rebuilds(monkeypatch):
    """Notes each rebuild in place of running it, which would take most of these tests' time."""
    noted = []

    def note(store, settings):
        noted.append(settings.store)
        return contextlib.nullcontext()

    monkeypatch.setattr(writing, "bulk_write", note)
    return noted


@pytest.fixture
def shop(tmp_path, capsys, rebuilds):
    return Shop(tmp_path, capsys)
