import contextlib
import math

import pytest
from typer.testing import CliRunner

from recascade.catalogue.drafts import pages
from recascade.catalogue.item import FACTS_KEY, Facts, decode_facts, decode_item
from recascade.contracts import ids
from recascade.contracts.errors import RecascadeError
from recascade.interactions.profiles import events_of, parse_profile, unpack_attributes
from recascade.store import open_store
from recascade_app.cli.main import app
from recascade_app.importing import writing
from recascade_app.importing.command import import_files
from recascade_app.importing.options import ImportOptions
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

    def run(self, *words, stdin=None):
        """`recascade import` as typed. Returns what it printed, or its error."""
        done = CliRunner().invoke(app, ["import", *map(str, words), "--store", self.location], input=stdin)
        assert done.exception is None or isinstance(done.exception, RecascadeError), done.output or done.exc_info
        return f"Error: {done.exception}" if done.exception else done.output

    def open(self):
        return contextlib.closing(open_store(self.location))

    def _catalogue(self):
        with self.open() as store:
            return {record.key: record.data for page in pages(store) for record in page}

    @property
    def facts(self):
        return decode_facts(data) if (data := self._catalogue().get(FACTS_KEY)) else Facts()

    @property
    def items(self):
        items = (decode_item(data) for key, data in self._catalogue().items() if key != FACTS_KEY)
        return {item.item_id: item for item in items}

    def records(self):
        with self.open() as store:
            return {record.user: record for record in store.read_users(store.sample_users(10_000))}

    def profile(self, user):
        return parse_profile(self.records()[user].profile)

    def attributes(self):
        return {
            user: unpack_attributes(parse_profile(record.profile).attributes) for user, record in self.records().items()
        }

    def logs(self, *fields):
        """For each stored name, its events as tuples of these fields, or as the values of the only one."""
        names = {ids.item_key(item_id): item_id for item_id in self.items}
        actions = {code: name for name, code in Settings(**self.config).events.codes.items()}

        def shown(event):
            rating = None if math.isnan(event["rating"]) else float(event["rating"])
            known = {"item": names[event["key"]], "action": actions[event["action"]], "rating": rating}
            values = tuple(known[field] if field in known else event[field].tolist() for field in fields)
            return values if len(values) > 1 else values[0]

        return {user: [*map(shown, events_of(record))] for user, record in self.records().items()}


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
